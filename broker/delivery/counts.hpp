#pragma once

#include <string>

#include "coordination/base/ids.hpp"

namespace tanist::delivery {

/// Messages that subscribers were sent, and those that they were told to pass over.
struct Counts {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::uint64_t skipped_by_retention = 0;
  std::uint64_t skipped_by_deletion = 0;
  std::uint64_t skipped_to_latest = 0;
  std::uint64_t skipped_as_damaged = 0;
};

/// Committed messages that subscriptions have yet to be sent.
struct Lag {
  std::uint64_t total = 0;
  std::uint64_t most = 0;  // Of one subscription, which the rest names.
  ConnectionId connection{};
  std::string pattern{};
};

}  // namespace tanist::delivery
