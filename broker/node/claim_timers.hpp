#pragma once

#include "broker/node/sessions.hpp"
#include "broker/topics/metadata.hpp"

namespace tanist::node {

/// Times the two things that a quiet topic brings about: an owner misses its deadline, or a warming
/// claim that has had nothing to send either stops waiting.
class ClaimTimers {
 public:
  /// Ignores a claim that neither can happen to.
  void watch(const topics::Claim& claim);

  /// For a relayed batch, which leaves no trace in the metadata.
  void note_batch(topics::ClaimKey key) {
    if (const auto found = watched_.find(key); found != watched_.end()) found->second.since.reset();
  }

  /// What is due. Each concerns another claim.
  std::vector<topics::Command> review(const topics::Metadata& metadata, Sessions& sessions,
                                      Instant now);

 private:
  struct Quiet {
    std::pair<Index, std::uint64_t> progress;
    std::optional<Instant> since;
  };

  std::map<topics::ClaimKey, Quiet> watched_;
};

}  // namespace tanist::node
