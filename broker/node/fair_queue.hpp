#pragma once

#include <deque>
#include <functional>
#include <map>

#include "coordination/wire/client_protocol.hpp"

namespace tanist::node {

/// Lets connections take turns with their requests, each in its own order. A client that resumes
/// 10,000 claims at once would otherwise keep all the others waiting, and the heartbeats too (P7).
class FairQueue {
 public:
  using Handler = std::function<void(ConnectionId, const wire::Request&)>;

  explicit FairQueue(Handler handler) : handler_(std::move(handler)) {}

  /// Handles it at once, unless the connection has had its share of this turn.
  void add(ConnectionId connection, const wire::Request& request);

  /// Begins a turn, in which every connection that waits gets its share.
  void take_turn();
  bool empty() const { return queues_.empty(); }

  /// Handles all that the connection has waiting.
  void drain(ConnectionId connection) { handle(connection, SIZE_MAX); }
  void drop(ConnectionId connection);

 private:
  struct Waiting {
    wire::Request request;
    std::size_t cost;
  };

  void handle(ConnectionId connection, std::size_t count);

  Handler handler_;
  std::map<ConnectionId, std::size_t> handled_;         // At once, in this turn.
  std::map<ConnectionId, std::deque<Waiting>> queues_;  // None is empty.
  std::size_t bytes_ = 0;
};

}  // namespace tanist::node
