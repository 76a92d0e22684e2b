#pragma once

#include <deque>

#include "broker/node/claim_watch.hpp"
#include "broker/node/parts.hpp"
#include "broker/topics/judge.hpp"

namespace tanist::node {

/// Serves all that changes the state. It judges each request against the tip of the log, proposes
/// the outcome, and holds the answer until all that it rests on is committed. Borrows both
/// arguments.
class ClaimDesk {
 public:
  /// The state has applied the whole log.
  ClaimDesk(const Parts& parts, Sessions& sessions);

  const topics::Ledger& tip() const { return tip_; }
  Index tip_index() const { return tip_index_; }
  std::size_t unanswered_bytes() const { return unanswered_bytes_; }

  void claim(Session& session, const wire::Claim& request);
  void release(Session& session, const wire::Release& request);

  /// An error is a breach of the protocol.
  Result<> publish(Session& session, const wire::Publish& request);
  void acknowledge(Session& session, const wire::Acknowledge& request);

  /// Returns whether the question was one that changes the state.
  bool take(Session& session, const wire::Query& query);

  /// Returns the index of the last entry that it proposed.
  Index trim(const std::vector<topics::Trim>& trims);

  /// Suspends the claims whose lease is no longer than `silence`.
  void suspend(Session& session, Duration silence, topics::Cause cause);
  void revive(Session& session);
  void expire(const Session& session);

  /// Ends or weakens the claims that go beyond the rights of a connected session.
  void confine(Session& session);

  /// Acts on deadlines, and on claims that have warmed for long enough.
  void tick();

  /// Gives the answers whose entries have been applied.
  void flush();

 private:
  struct Held {
    Index until;
    delivery::ClientSend answer;
    std::size_t cost;
  };

  Result<> serve(const Session& session, const wire::AskSetRetention& request);
  Result<> serve(const Session& session, const wire::AskDelete& request);
  Result<> serve(const Session& session, const wire::AskSetStrength& request);
  Result<> serve(const Session& session, const wire::AskDeleteDurable& request);
  Result<> open_durable(const std::string& seat, wire::Start start);
  void tell_of(topics::ClaimKey key);
  void propose(const topics::Command& command);
  void change_claims(const topics::Command& command);
  void announce_owners();
  void hold(Session& session, wire::Reply reply, std::size_t cost = 0);

  topics::Ledger tip_;
  Index tip_index_;
  const Parts& parts_;
  Sessions& sessions_;
  ClaimWatch watch_;

  /// Topics that have changed hands since the last announcement. A run of changes is announced
  /// once, or a client with many claims would cost their square.
  std::set<std::string> handed_over_;
  std::deque<Held> held_;  // Bounded through each session's `unanswered_bytes`.
  std::size_t unanswered_bytes_ = 0;
};

}  // namespace tanist::node
