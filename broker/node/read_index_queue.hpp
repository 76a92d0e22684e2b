#pragma once

#include "broker/delivery/subscriptions.hpp"
#include "broker/node/seek_queue.hpp"

namespace tanist::node {

/// Raft's ReadIndex. Subscriptions and queries change nothing in the log, so no commit shows that
/// the leader still leads. Each waits here until a majority has answered a heartbeat that was sent
/// after it came. Otherwise a deposed leader would answer from a stale state, and start a new
/// subscriber before messages that it never asked for. A follower has its leader do
/// the same for it (F2). Borrows all that it is given.
class ReadIndexQueue {
 public:
  /// The requests of that round and earlier ones came when no more than `commit` was committed.
  struct Confirmed {
    std::uint64_t round;
    Index commit;
  };

  struct Handlers {
    std::function<std::uint64_t()> request_round;
    std::function<Confirmed()> confirmed;
    std::function<bool(Session&, wire::Query&)> answer{};  // As `QueryService::answer`.
  };

  ReadIndexQueue(Handlers handlers, const topics::State& state, Sessions& sessions,
                 delivery::Subscriptions& subscriptions, SeekQueue& seeks, delivery::Replies& out)
      : handlers_(std::move(handlers)),
        state_(state),
        sessions_(sessions),
        subscriptions_(subscriptions),
        seeks_(seeks),
        out_(out) {}

  /// An error is a breach of the protocol.
  Result<> admit(Session& session, const wire::Subscribe& request);
  Result<> admit(Session& session, const wire::Query& query);

  /// It waits too, so that it cannot overtake the subscription that it ends.
  void admit(Session& session, const wire::Unsubscribe& request);

  /// Returns whether it has left some that could go on now.
  bool flush(bool may_take_slice);

 private:
  template <class Request>
  struct Waiting {
    Request request;
    std::size_t cost;
    ConnectionId connection;
    std::uint64_t round;
    std::optional<Index> commit{};  // Once its round is confirmed.
  };
  using Read = std::variant<wire::Subscribe, wire::Unsubscribe>;

  template <class Request>
  Waiting<Request> waiting(Session& session, Request request, std::size_t cost);
  bool open_subscriptions(Confirmed confirmed);
  bool answer_queries(Confirmed confirmed);
  void answer(Waiting<wire::Query> query);
  void subscribe(Session& session, wire::Subscribe request, std::size_t cost);

  Handlers handlers_;
  const topics::State& state_;
  Sessions& sessions_;
  delivery::Subscriptions& subscriptions_;
  SeekQueue& seeks_;
  delivery::Replies& out_;

  // All are bounded through each session's `unanswered_bytes`.
  std::deque<Waiting<Read>> reads_;
  std::deque<Waiting<wire::Query>> queries_;
  std::deque<Waiting<wire::Query>> unfinished_;  // They take turns, one in each slice.
};

}  // namespace tanist::node
