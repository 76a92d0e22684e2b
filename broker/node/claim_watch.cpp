#include "broker/node/claim_watch.hpp"

namespace tanist::node {
namespace {

bool needs_watching(const topics::Claim* claim) {
  return claim != nullptr && (claim->is_warming || claim->terms.deadline != Duration::zero());
}

}  // namespace

void ClaimWatch::watch(const topics::Claim& claim) {
  if (needs_watching(&claim)) watched_.try_emplace(claim.key);
}

std::vector<topics::Command> ClaimWatch::review(const topics::Ledger& ledger, Sessions& sessions,
                                                Instant now) {
  std::erase_if(watched_,
                [&](const auto& watched) { return !needs_watching(ledger.find(watched.first)); });
  std::vector<topics::Command> due;
  for (auto& [key, quiet] : watched_) {
    const topics::Claim& claim = *ledger.find(key);
    const topics::Topic& topic = ledger.topic_named(claim.terms.topic);
    const std::pair progress{topic.reign,
                             claim.is_warming ? raw(topic.end) : raw(claim.next_sequence)};
    // After a failover an owner has its lease to reconnect in, however short its deadline.
    const Session* session = sessions.find(key.session);
    const bool counts = claim.live && session != nullptr && session->connection;
    if (std::exchange(quiet.progress, progress) != progress || !counts || !quiet.since)
      quiet.since = now;

    if (claim.is_warming) {
      if (now - *quiet.since >= claim.terms.lease) due.emplace_back(topics::ReadyClaim{key});
    } else if (now - *quiet.since >= claim.terms.deadline && ledger.owns(claim)) {
      due.emplace_back(topics::SuspendClaim{key, topics::Cause::deadline});
    }
  }
  return due;
}

}  // namespace tanist::node
