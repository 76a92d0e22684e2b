#include "broker/node/seek_queue.hpp"

#include <algorithm>

namespace tanist::node {
namespace {

/// One with wildcards holds an offset for each of its topics.
constexpr std::ptrdiff_t max_wide_under_way = 4;
constexpr std::size_t max_under_way = 256;

}  // namespace

void SeekQueue::run(Session& session, Kind kind, HandleId handle, history::Seek seek,
                    std::size_t cost, Then then) {
  cancel(session, kind, handle);
  if (!seek.has_targets()) return then(session, seek);
  session.unanswered_bytes += cost;
  Queue& queue = queues_[*session.connection];
  if (queue.waiting.empty() && !queue.current) turns_.push_back(*session.connection);
  queue.waiting.emplace(Key{handle, kind}, Waiting{std::move(seek), cost, std::move(then)});
}

void SeekQueue::cancel(Session& session, Kind kind, HandleId handle) {
  const auto found = queues_.find(*session.connection);
  if (found == queues_.end()) return;
  Queue& queue = found->second;
  const Key key{handle, kind};
  const auto cancelled = queue.current && queue.current.key() == key
                             ? std::exchange(queue.current, {})
                             : queue.waiting.extract(key);
  if (cancelled) session.unanswered_bytes -= cancelled.mapped().cost;
  if (queue.waiting.empty() && !queue.current) drop(found->first);
}

void SeekQueue::drop(ConnectionId connection) {
  if (queues_.erase(connection) > 0) std::erase(turns_, connection);
}

bool SeekQueue::flush() {
  std::ptrdiff_t wide = std::ranges::count_if(queues_, [](const auto& one) {
    return one.second.current && one.second.current.mapped().seek.is_wide();
  });
  bool has_more = false;
  // A seek that ends gives its turn to the next, since one connection may have thousands.
  for (std::size_t turns = 0, unfinished = 0; turns < max_under_way && unfinished < turns_.size();
       ++turns) {
    const ConnectionId connection = turns_.front();
    turns_.pop_front();
    turns_.push_back(connection);
    Queue& queue = queues_.at(connection);
    if (!queue.current) {
      const bool is_wide = queue.waiting.begin()->second.seek.is_wide();
      if (is_wide && wide++ >= max_wide_under_way) {
        ++unfinished;
        continue;
      }
      queue.current = queue.waiting.extract(queue.waiting.begin());
    }
    history::Seek& seek = queue.current.mapped().seek;
    if (!seek.advance(store_, wire::timestamp_of(wall_time_))) {
      has_more = has_more || !seek.is_waiting();
      ++unfinished;
      continue;
    }

    has_more = true;
    const auto done = std::exchange(queue.current, {});
    if (queue.waiting.empty()) drop(connection);
    Session& session = *sessions_.find(connection);
    session.unanswered_bytes -= done.mapped().cost;
    done.mapped().then(session, done.mapped().seek);
  }
  return has_more && !turns_.empty();
}

}  // namespace tanist::node
