#pragma once

#include "broker/node/config.hpp"
#include "broker/node/proposer.hpp"
#include "broker/topics/ages.hpp"

namespace tanist::node {

/// Decides what topics keep: it sets their limits, deletes them, and proposes the trims that their
/// limits and the disk budget call for. Borrows all that it is given.
class RetentionService {
 public:
  RetentionService(const Config& config, const topics::State& state, Proposer& proposer,
                   std::vector<std::string>& warnings)
      : limits_(config.limits),
        history_bytes_(config.log.budget.history()),
        state_(state),
        proposer_(proposer),
        warnings_(warnings) {}

  Result<> set_retention(const Rights& rights, const wire::AskSetRetention& request);
  Result<> delete_topic(const Rights& rights, const wire::AskDelete& request);
  void trim_if_due(Instant now, const topics::Ages& ages);

 private:
  const topics::Limits& limits_;
  std::size_t history_bytes_;
  const topics::State& state_;
  Proposer& proposer_;
  std::vector<std::string>& warnings_;
  Instant next_check_{};
  Index last_trim_{};
  bool warned_of_budget_ = false;
};

}  // namespace tanist::node
