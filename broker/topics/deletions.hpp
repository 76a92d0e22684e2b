#pragma once

#include <deque>
#include <map>
#include <string>

#include "coordination/base/ids.hpp"

namespace tanist::topics {

/// Where the topics that were deleted most recently had ended, so that a subscriber is told exactly
/// what it had yet to get (P3). Only those of level 2 are in the checkpoint, so a restart may
/// forget older ones.
class Deletions {
 public:
  static constexpr std::size_t max_kept = 10'000;

  struct Deletion {
    Index entry;
    Generation generation;
    Offset end;
    bool is_saved = true;
  };

  void add(const std::string& topic, Deletion deletion) {
    if (by_age_.size() == max_kept) {
      kept_.erase(by_age_.front());
      by_age_.pop_front();
    }
    kept_.emplace(by_age_.emplace_back(topic, deletion.entry), deletion);
  }

  /// Null if there is none.
  const Deletion* first_after(Index entry, const std::string& topic) const {
    if (by_age_.empty() || by_age_.back().second <= entry) return nullptr;
    const auto found = kept_.upper_bound({topic, entry});
    return found != kept_.end() && found->first.first == topic ? &found->second : nullptr;
  }

  /// Oldest first.
  void for_each(const auto& visit) const {
    for (const Key& key : by_age_) visit(key.first, kept_.at(key));
  }

 private:
  using Key = std::pair<std::string, Index>;

  std::map<Key, Deletion> kept_;
  std::deque<Key> by_age_;
};

}  // namespace tanist::topics
