#include "client/src/core/backlog.hpp"

#include <algorithm>
#include <functional>

namespace tanist::client {

void Backlog::push(Item item) {
  const auto [queue, is_new] = queues_.try_emplace(latest_ ? item.topic : "");
  if (is_new) round_robin_.push_back(queue->first);
  if (latest_) supersede(queue->second, item);
  queue->second.push_back(std::move(item));
}

/// After its last break, a queue is left with at most one item of each kind. A message from
/// before a break becomes a gap, which no offset from after it may be merged into.
void Backlog::supersede(Queue& queue, Item& item) {
  const auto current =
      std::find_if(queue.rbegin(), queue.rend(), std::mem_fn(&Item::is_break)).base();
  if (item.is_break()) {
    for (auto older = current; older != queue.end(); ++older) {
      if (const auto* stale = std::get_if<Delivered>(&older->what))
        older->what =
            Missed{.from = stale->missed_from, .to = stale->end, .cause = wire::SkipCause::latest};
    }
    return;
  }
  auto* delivered = std::get_if<Delivered>(&item.what);
  auto* missed = std::get_if<Missed>(&item.what);
  if (delivered != nullptr) delivered->from = delivered->end - 1;

  // The gap travels with the message, or a slow report of gaps could keep every message waiting.
  Offset unused{};
  Offset& gap_start = delivered != nullptr ? delivered->missed_from
                      : missed != nullptr  ? missed->from
                                           : unused;
  const auto kept_end = std::remove_if(current, queue.end(), [&](const Item& older) {
    const auto* older_gap = std::get_if<Missed>(&older.what);
    if (older.what.index() != item.what.index() && (delivered == nullptr || older_gap == nullptr))
      return false;
    if (older_gap != nullptr) gap_start = std::min(gap_start, older_gap->from);
    if (const auto* stale = std::get_if<Delivered>(&older.what))
      gap_start = std::min(gap_start, stale->missed_from);
    return true;
  });
  queue.erase(kept_end, queue.end());
}

std::optional<Item> Backlog::pop() {
  if (round_robin_.empty()) return std::nullopt;
  const auto queue = queues_.find(round_robin_.front());
  Item item = std::move(queue->second.front());
  queue->second.pop_front();
  if (queue->second.empty()) {
    queues_.erase(queue);
  } else {
    round_robin_.push_back(queue->first);
  }
  round_robin_.pop_front();
  return item;
}

std::size_t Backlog::discard(const std::string& topic, Generation generation) {
  const auto queue = queues_.find(latest_ ? topic : "");
  if (queue == queues_.end()) return 0;
  std::size_t cost = 0;
  std::erase_if(queue->second, [&](const Item& item) {
    const bool goes = item.topic == topic && item.generation == generation && !item.is_break();
    cost += goes ? item.cost() : 0;
    return goes;
  });
  if (queue->second.empty()) {
    std::erase(round_robin_, queue->first);
    queues_.erase(queue);
  }
  return cost;
}

}  // namespace tanist::client
