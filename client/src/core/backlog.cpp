#include "client/src/core/backlog.hpp"

#include <algorithm>

namespace tanist::client {
namespace {

bool is_deletion(const Item& item) { return std::holds_alternative<Restarted>(item.what); }

}  // namespace

void Backlog::push(Item item) {
  const auto [lane, is_new] = lanes_.try_emplace(latest_ ? item.topic : "");
  if (is_new) turns_.push_back(lane->first);
  if (latest_) supersede(lane->second, item);
  lane->second.push_back(std::move(item));
}

/// After its last deletion, a lane is left with at most one item of each kind. A message of a
/// deleted topic becomes a gap, which no offset of the next topic may be merged into.
void Backlog::supersede(Lane& lane, Item& item) {
  const auto current = std::find_if(lane.rbegin(), lane.rend(), is_deletion).base();
  if (is_deletion(item)) {
    for (auto older = current; older != lane.end(); ++older) {
      if (const auto* stale = std::get_if<Delivered>(&older->what))
        older->what = Missed{stale->missed_from, stale->end};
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
  const auto kept_end = std::remove_if(current, lane.end(), [&](const Item& older) {
    const auto* older_gap = std::get_if<Missed>(&older.what);
    if (older.what.index() != item.what.index() && (delivered == nullptr || older_gap == nullptr))
      return false;
    if (older_gap != nullptr) gap_start = std::min(gap_start, older_gap->from);
    if (const auto* stale = std::get_if<Delivered>(&older.what))
      gap_start = std::min(gap_start, stale->missed_from);
    return true;
  });
  lane.erase(kept_end, lane.end());
}

std::optional<Item> Backlog::pop() {
  if (turns_.empty()) return std::nullopt;
  const auto lane = lanes_.find(turns_.front());
  Item item = std::move(lane->second.front());
  lane->second.pop_front();
  if (lane->second.empty()) {
    lanes_.erase(lane);
  } else {
    turns_.push_back(lane->first);
  }
  turns_.pop_front();
  return item;
}

std::size_t Backlog::discard(const std::string& topic, Generation generation) {
  const auto lane = lanes_.find(latest_ ? topic : "");
  if (lane == lanes_.end()) return 0;
  std::size_t cost = 0;
  std::erase_if(lane->second, [&](const Item& item) {
    const bool goes = item.topic == topic && item.generation == generation && !is_deletion(item);
    cost += goes ? item.cost() : 0;
    return goes;
  });
  if (lane->second.empty()) {
    std::erase(turns_, lane->first);
    lanes_.erase(lane);
  }
  return cost;
}

}  // namespace tanist::client
