#pragma once

#include "broker/node/claim_timers.hpp"
#include "broker/node/relay_offsets.hpp"
#include "broker/topics/validate.hpp"

namespace tanist::node {

/// Opens, suspends, revives and ends claims, and tells their clients who owns what. Borrows all
/// that it is given.
class ClaimService {
 public:
  ClaimService(const topics::Limits& limits, Proposer& proposer, Sessions& sessions,
               RelayOffsets& relay_offsets);

  /// `prepare` comes before a new and allowed claim, and may still refuse it.
  void claim(Session& session, const wire::Claim& request,
             const std::function<Result<>(const topics::Terms&)>& prepare);
  void release(Session& session, const wire::Release& request);
  Result<> set_strength(const Session& session, const wire::AskSetStrength& request);

  /// Suspends the claims whose lease is no longer than `silence`.
  void suspend(Session& session, Duration silence, topics::Cause cause);
  void revive(Session& session);
  void expire(const Session& session);

  /// Ends or weakens the claims that go beyond the rights of a connected session.
  void enforce_rights(Session& session);
  void forbid(topics::ClaimKey key, const Error& why);
  void note_batch(topics::ClaimKey key) { timers_.note_batch(key); }

  /// Acts on deadlines, and on claims that have warmed for long enough.
  void tick(Instant now);

  /// Proposes a command about the claim `key`, and tells its client the outcome.
  void change_and_tell(topics::ClaimKey key, const topics::Command& command);

  /// Tells every claim on a target that has changed hands. A run of changes is announced once, or
  /// a client with many claims would cost their square.
  void announce_owners();
  void send_status(topics::ClaimKey key);

 private:
  void change(const topics::Command& command);
  wire::ClaimStatus status_of(const topics::Claim& claim) const;

  const topics::Limits& limits_;
  Proposer& proposer_;
  const topics::Metadata& pending_ = proposer_.pending();
  Sessions& sessions_;
  RelayOffsets& relay_offsets_;
  ClaimTimers timers_;
  std::set<topics::Target> handed_over_;  // Since the last announcement.
};

}  // namespace tanist::node
