#pragma once

#include "broker/topics/history.hpp"

namespace tanist::history {

/// How the history's part of the disk is shared out.
struct Room {
  topics::Usage budget;  // Its bytes are `State::disk_bytes`, as are all here.

  /// Of the topics that have limits of their own, and of the messages that are held.
  topics::Usage promised{};

  // The rest.
  topics::Usage yielding{};
  std::size_t yielding_topics = 0;

  /// The rest always has a little, so that a live feed goes on.
  topics::Usage for_yielding() const {
    const topics::Usage left = budget.beyond(promised);
    return {std::max(left.bytes, budget.bytes / 32), std::max(left.batches, budget.batches / 32)};
  }

  bool is_all_promised() const {
    return promised.bytes > budget.bytes || promised.batches > budget.batches;
  }

  /// The part that is promised, in bytes or in batches, whichever is nearer to its limit.
  double fill() const {
    return std::max(fill_in(&topics::Usage::bytes), fill_in(&topics::Usage::batches));
  }
  bool is_fuller_in_batches() const {
    return fill_in(&topics::Usage::batches) > fill_in(&topics::Usage::bytes);
  }

 private:
  double fill_in(std::uint64_t topics::Usage::*measure) const {
    return static_cast<double>(promised.*measure) /
           static_cast<double>(std::max<std::uint64_t>(budget.*measure, 1));
  }
};

}  // namespace tanist::history
