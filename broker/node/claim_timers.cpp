#include "broker/node/claim_timers.hpp"

namespace tanist::node {
namespace {

bool needs_watching(const topics::Claim* claim) {
  return claim != nullptr && (claim->is_warming || claim->terms.deadline != Duration::zero());
}

/// A gapless owner can store nothing until it has heard its fencing token, which may take longer
/// than its deadline: it would lose the topic, and win it back, for ever.
Duration deadline_of(const topics::Claim& claim, const topics::Topic& topic) {
  const bool is_new =
      claim.terms.gapless && !topic.handovers.empty() && topic.handovers.back().at == topic.end;
  return is_new ? std::max(claim.terms.deadline, claim.terms.lease) : claim.terms.deadline;
}

}  // namespace

void ClaimTimers::watch(const topics::Claim& claim) {
  if (needs_watching(&claim)) watched_.try_emplace(claim.key);
}

std::vector<topics::Command> ClaimTimers::review(const topics::Metadata& metadata,
                                                 Sessions& sessions, Instant now) {
  std::erase_if(watched_,
                [&](const auto& watched) { return !needs_watching(metadata.find(watched.first)); });
  std::vector<topics::Command> due;
  for (auto& [key, quiet] : watched_) {
    const topics::Claim& claim = *metadata.find(key);
    const topics::Topic& topic = metadata.topic_named(*claim.terms.topic());
    const std::pair progress{topic.fencing_token,
                             claim.is_warming ? raw(topic.end) : raw(claim.next_sequence)};
    // After a failover an owner has its lease to reconnect in, however short its deadline.
    const Session* session = sessions.find(key.session);
    const bool counts = claim.live && session != nullptr && session->connection;
    if (std::exchange(quiet.progress, progress) != progress || !counts || !quiet.since)
      quiet.since = now;

    const Duration silence = now - *quiet.since;
    if (claim.is_warming) {
      // One that has sent a batch and still warms is ahead of the topic, and must wait for it.
      if (silence >= claim.terms.lease && claim.next_sequence == Sequence{0})
        due.emplace_back(topics::ReadyClaim{key});
    } else if (silence >= deadline_of(claim, topic) && metadata.owns(claim)) {
      due.emplace_back(topics::SuspendClaim{key, topics::Cause::deadline});
    }
  }
  return due;
}

}  // namespace tanist::node
