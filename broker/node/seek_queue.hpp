#pragma once

#include <deque>

#include "broker/history/seek.hpp"
#include "broker/node/sessions.hpp"

namespace tanist::node {

/// Holds the requests that name a time or a fork until the index has turned that into offsets. They
/// wait here, and not where they came, so that a cold disk holds up nothing else, and connections
/// take turns (P7). Borrows all that it is given.
class SeekQueue {
 public:
  using Then = std::function<void(Session&, history::Seek&)>;

  SeekQueue(history::Store& store, Sessions& sessions, const WallTime& wall_time)
      : store_(store), sessions_(sessions), wall_time_(wall_time) {}

  /// A durable subscriber has a claim and a subscription under one handle.
  enum class Kind { claim, subscription, query };

  /// Calls `then` at once if there is nothing to seek, and never if the connection ends first.
  /// Meanwhile `cost` counts against the session.
  void run(Session& session, Kind kind, HandleId handle, history::Seek seek, std::size_t cost,
           Then then);
  void cancel(Session& session, Kind kind, HandleId handle);
  void drop(ConnectionId connection);

  /// Returns whether another call would get further at once.
  bool flush();

 private:
  using Key = std::pair<HandleId, Kind>;

  struct Waiting {
    history::Seek seek;
    std::size_t cost;
    Then then;
  };

  /// It is never empty, and is bounded through its session's `unanswered_bytes`.
  struct Queue {
    std::map<Key, Waiting> waiting;
    std::map<Key, Waiting>::node_type current;
  };

  history::Store& store_;
  Sessions& sessions_;
  const WallTime& wall_time_;
  std::map<ConnectionId, Queue> queues_;
  std::deque<ConnectionId> turns_;
};

}  // namespace tanist::node
