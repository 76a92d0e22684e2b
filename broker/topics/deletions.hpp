#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "coordination/base/names.hpp"
#include "coordination/wire/terms.hpp"

namespace tanist::topics {

/// Where the topics that were deleted most recently had ended, so that a subscriber is told exactly
/// what it had yet to get (P3).
class Deletions {
 public:
  // Beyond either, the oldest is forgotten.
  static constexpr std::size_t max_kept = 10'000;
  static constexpr std::size_t max_positions = 1'000'000;

  struct Deletion {
    std::string topic;
    Index entry;
    Generation generation;
    Offset end;
    std::map<wire::DurableId, Offset> positions{};  // Of the durable subscriptions that had one.
    bool is_saved =
        true;  // Level 1 has no room for it in a checkpoint, so a restart may forget it.
  };

  void add(Deletion deletion) {
    positions_ += deletion.positions.size();
    entries_.emplace(deletion.topic, deletion.entry);
    by_age_.push_back(std::move(deletion));
    for (; by_age_.size() > max_kept || positions_ > max_positions; by_age_.pop_front()) {
      positions_ -= by_age_.front().positions.size();
      entries_.erase({by_age_.front().topic, by_age_.front().entry});
    }
  }

  /// Oldest first.
  auto begin() const { return by_age_.begin(); }
  auto end() const { return by_age_.end(); }

  /// Null if there is none.
  const Deletion* first_after(Index entry, const std::string& topic) const {
    if (by_age_.empty() || by_age_.back().entry <= entry) return nullptr;
    const auto found = entries_.upper_bound({topic, entry});
    return found != entries_.end() && found->first == topic ? &at(found->second) : nullptr;
  }

  /// By topic, and then oldest first.
  std::vector<const Deletion*> matching_after(Index entry, std::string_view pattern) const {
    std::vector<const Deletion*> found;
    if (by_age_.empty() || by_age_.back().entry <= entry) return found;
    const std::string prefix(has_wildcard(pattern) ? literal_prefix(pattern) : pattern);
    for (auto next = entries_.lower_bound({prefix, entry});
         next != entries_.end() &&
         (has_wildcard(pattern) ? next->first.starts_with(prefix) : next->first == prefix);
         ++next) {
      if (next->second > entry && matches(pattern, next->first)) found.push_back(&at(next->second));
    }
    return found;
  }

 private:
  const Deletion& at(Index entry) const {
    return *std::ranges::lower_bound(by_age_, entry, {}, &Deletion::entry);
  }

  std::deque<Deletion> by_age_;
  std::set<std::pair<std::string, Index>> entries_;
  std::size_t positions_ = 0;
};

}  // namespace tanist::topics
