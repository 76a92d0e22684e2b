#pragma once

#include <algorithm>
#include <deque>
#include <string>

#include "coordination/base/ids.hpp"

namespace tanist::topics {

/// Where the topics that were deleted most recently had ended, so that a subscriber is told exactly
/// what it had yet to get (P3). The checkpoint has no room for them, so a restart may forget some.
class Deletions {
 public:
  static constexpr std::size_t max_kept = 10'000;

  struct Deletion {
    Index entry;
    std::string topic;
    Generation generation;
    Offset end;
  };

  void add(Deletion deletion) {
    if (kept_.size() == max_kept) kept_.pop_front();
    kept_.push_back(std::move(deletion));
  }

  /// Null if there is none.
  const Deletion* first_after(Index entry, std::string_view topic) const {
    const auto later = std::ranges::upper_bound(kept_, entry, {}, &Deletion::entry);
    const auto found = std::ranges::find(later, kept_.end(), topic, &Deletion::topic);
    return found == kept_.end() ? nullptr : &*found;
  }

 private:
  std::deque<Deletion> kept_;
};

}  // namespace tanist::topics
