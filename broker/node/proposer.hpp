#pragma once

#include "broker/delivery/subscriptions.hpp"
#include "broker/node/sessions.hpp"
#include "broker/replication/leader.hpp"

namespace tanist::node {

/// The leader's one way to change the replicated state. It appends commands to the log, applies
/// them at once to the pending metadata, and holds each reply until the entries before it are
/// committed. Borrows all that it is given.
class Proposer {
 public:
  /// `state` has applied the whole log.
  Proposer(replication::Leader& leader, const topics::State& state, Sessions& sessions,
           delivery::Replies& out)
      : leader_(leader),
        state_(state),
        sessions_(sessions),
        out_(out),
        pending_(state.metadata()),
        last_index_(state.applied()) {}

  /// The metadata as it will be once the whole log is committed.
  const topics::Metadata& pending() const { return pending_; }
  Level level() const { return leader_.configuration().level; }
  Index last_index() const { return last_index_; }
  Position last_position() const { return {leader_.epoch(), last_index_}; }
  bool is_applied(Index index) const { return index <= state_.applied(); }
  std::size_t unanswered_bytes() const { return unanswered_bytes_; }

  void propose(const topics::Command& command);
  Result<> reconfigure(const wire::Configuration& next);

  /// A reply that was made from the pending metadata may be undone by the next leader. So none
  /// leaves before all that was proposed so far is committed (P1, P2, P4).
  void reply_on_commit(Session& session, wire::Reply reply, std::size_t cost = 0);

  /// For a reply that rests on no later entry than `index`. It overtakes no other to that client.
  void reply_after(Index index, Session& session, wire::Reply reply, std::size_t cost);
  void flush();

 private:
  struct Held {
    Index until;
    delivery::ClientSend answer;
    std::size_t cost;
  };

  void hold(Index until, Session& session, wire::Reply reply, std::size_t cost);

  replication::Leader& leader_;
  const topics::State& state_;
  Sessions& sessions_;
  delivery::Replies& out_;
  topics::Metadata pending_;
  Index last_index_;
  std::deque<Held> held_;  // Bounded through each session's `unanswered_bytes`.
  std::size_t unanswered_bytes_ = 0;
};

}  // namespace tanist::node
