#pragma once

#include <deque>

#include "broker/delivery/feeds.hpp"
#include "broker/node/sessions.hpp"
#include "broker/replication/leader.hpp"
#include "broker/topics/judge.hpp"

namespace tanist::node {

/// Serves all that changes the state. It judges each request against the tip of the log, proposes
/// the outcome, and holds the answer until all that it rests on is committed. Borrows all but
/// `tip`.
class ClaimDesk {
 public:
  /// `tip` is the ledger as of `tip_index`, the last entry in the log.
  ClaimDesk(topics::Ledger tip, Index tip_index, const topics::Limits& limits,
            replication::Leader& leader, Sessions& sessions);

  const topics::Ledger& tip() const { return tip_; }

  void claim(Session& session, const wire::Claim& request);
  void release(Session& session, const wire::Release& request);

  /// An error is a breach of the protocol.
  Result<> publish(Session& session, const wire::Publish& request, WallTime now);

  void set_retention(Session& session, HandleId query, const wire::AskSetRetention& request);
  void delete_topic(Session& session, HandleId query, const wire::AskDelete& request);

  /// Returns the index of the last entry that it proposed.
  Index trim(const std::vector<topics::Trim>& trims);

  /// Suspends the claims whose lease is no longer than `silence`.
  void suspend(Session& session, Duration silence, topics::Cause cause);
  void revive(Session& session);
  void expire(const Session& session);

  void answer_up_to(Index applied, std::vector<delivery::ClientSend>& out);

 private:
  struct Held {
    Index until;
    delivery::ClientSend answer;
    std::size_t cost;
  };

  void propose(const topics::Command& command);
  void change_claims(const topics::Command& command);
  Index owner_of(const std::string& topic) const;
  void announce_owners();
  wire::Standing standing_of(const topics::Claim& claim) const;
  void hold(Session& session, wire::Reply reply, std::size_t cost = 0);

  topics::Ledger tip_;
  Index tip_index_;
  const topics::Limits& limits_;
  replication::Leader& leader_;
  Sessions& sessions_;
  /// Topics whose claims have changed since the last announcement, and who owned them then. A run
  /// of changes is announced once, or a client with many claims would cost their square.
  std::map<std::string, Index> earlier_owners_;
  std::deque<Held> held_;  // Bounded through each session's `unanswered_bytes`.
};

}  // namespace tanist::node
