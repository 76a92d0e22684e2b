#include "broker/node/fair_queue.hpp"

#include <algorithm>

namespace tanist::node {
namespace {

constexpr std::size_t requests_per_turn = 256;
constexpr std::size_t least_share = 16;

/// Beyond this, a connection's requests are handled as they come.
constexpr std::size_t pool_bytes = 64_MiB;

/// Of the requests of one turn, while so many connections wait.
std::size_t share_beside(std::size_t waiting) {
  return std::max(least_share, requests_per_turn / (waiting + 1));
}

std::size_t waiting_cost(const wire::Request& request) {
  if (const auto* publish = std::get_if<wire::Publish>(&request))
    return wire::cost_of(publish->batch);
  const wire::Frame frame = wire::encode(request);
  return frame.head.size() + wire::cost_of(frame.body);
}

}  // namespace

void FairQueue::add(ConnectionId connection, const wire::Request& request) {
  const bool has_turn =
      !queues_.contains(connection) && ++handled_[connection] <= share_beside(queues_.size());
  const std::size_t cost = has_turn ? 0 : waiting_cost(request);
  if (has_turn || bytes_ + cost > pool_bytes) {
    drain(connection);
    return handler_(connection, request);
  }
  bytes_ += cost;
  queues_[connection].push_back({request, cost});
}

void FairQueue::take_turn() {
  handled_.clear();
  const std::size_t share = share_beside(queues_.size());
  for (auto next = queues_.begin(); next != queues_.end();) {
    const ConnectionId connection = next->first;
    handle(connection, share);
    next = queues_.upper_bound(connection);
  }
}

/// The handler may drop any connection.
void FairQueue::handle(ConnectionId connection, std::size_t count) {
  for (; count > 0; --count) {
    const auto queue = queues_.find(connection);
    if (queue == queues_.end()) return;
    const Waiting first = std::move(queue->second.front());
    queue->second.pop_front();
    bytes_ -= first.cost;
    if (queue->second.empty()) queues_.erase(queue);
    handler_(connection, first.request);
  }
}

void FairQueue::drop(ConnectionId connection) {
  const auto queue = queues_.extract(connection);
  if (!queue) return;
  for (const Waiting& waiting : queue.mapped()) bytes_ -= waiting.cost;
}

}  // namespace tanist::node
