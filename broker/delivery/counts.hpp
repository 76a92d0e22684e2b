#pragma once

#include <array>
#include <string>

#include "coordination/wire/client_protocol.hpp"

namespace tanist::delivery {

/// Messages that subscribers were sent, and those that they were told to pass over.
struct Counts {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::array<std::uint64_t, raw(last_of(wire::SkipCause{})) + 1> skipped{};  // By cause.
  std::uint64_t rewinds = 0;
};

/// One subscription that is not durable.
struct SubscriberReport {
  ConnectionId connection;
  std::string pattern;
  std::uint64_t lag;
  wire::DurableDetails backlog;  // In the topic in which it is furthest behind.
  std::string client{};          // Only the sessions know it.
};

/// Committed messages that subscriptions have yet to receive.
struct Lag {
  static constexpr std::size_t max_listed = 20;

  std::uint64_t total = 0;
  std::uint64_t most = 0;  // Of one subscription, which the rest names.
  ConnectionId connection{};
  std::string pattern{};
  std::vector<SubscriberReport> listed{};  // Those that are nearest to a limit.
};

}  // namespace tanist::delivery
