#pragma once

#include <set>

#include "broker/node/effects.hpp"

namespace tanist::node {

/// Reports the claims for their znodes: those of topics that have changed at once, and those that a
/// new leader has found in slices. Borrows `state`.
class ClaimReporter {
 public:
  ClaimReporter(const topics::State& state, std::size_t slice_topics, Instant now);

  void on_reranked(const std::string& topic) { changed_.insert(topic); }
  bool has_work(Instant now) const { return !changed_.empty() || is_sweep_due(now); }
  std::optional<ClaimsUpdate> take(Instant now, bool may_take_slice);

 private:
  bool is_sweep_due(Instant now) const { return swept_ && now >= sweep_from_; }
  std::vector<wire::ClaimReport> live_claims_of(const std::string& topic) const;
  void sweep(ClaimsUpdate& update);

  const topics::State& state_;
  std::size_t slice_topics_;
  std::set<std::string> changed_;
  bool has_begun_ = false;
  std::optional<std::string> swept_ = "";  // The last topic, until the sweep is done.
  Instant sweep_from_;
};

}  // namespace tanist::node
