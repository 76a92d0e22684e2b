#pragma once

#include "coordination/base/names.hpp"
#include "coordination/wire/client_protocol.hpp"

namespace tanist::topics {

/// What a leader allows its clients. Those up to `retention` are flags of `tanistd`.
struct Limits {
  std::size_t max_message_bytes = 16_MiB;
  std::size_t max_name_bytes = tanist::max_name_bytes;
  std::size_t max_topics = 100'000;
  std::size_t max_durables = 10'000;
  std::size_t max_sessions = 10'000;
  std::size_t max_claims = 10'000;  // In one session.
  std::size_t max_total_claims = 1'000'000;
  std::size_t max_subscriptions = 10'000;  // In one session.
  Duration session_timeout = 60s;          // The claims of a client unheard for this long end.
  std::size_t max_batches = SIZE_MAX;      // Kept by all topics.
  wire::Retention retention{.bytes = 1024_MiB};             // For topics that set none.
  std::size_t max_delivery_bytes = wire::max_window_bytes;  // A larger batch goes in parts.
  std::size_t max_topic_claims = 100'000;                   // One frame lists them all.
  std::size_t max_lane_offsets = 1024;  // The later jobs of one key that are remembered.
  std::size_t slice_topics = 128;       // Work on many topics does so many at a time.

  // The offsets that a leader reserves at a time, and what a broker buffers for slow subscribers.
  std::uint64_t relay_reserve = 1U << 20U;
  std::size_t relay_topic_bytes = 16_MiB;
  std::size_t relay_pool_bytes = 64_MiB;

  /// On any one topic by its name, and with wildcards in all. Each is tried on every batch.
  static constexpr std::size_t max_holds = 64;

  static constexpr std::size_t max_groups = 1000;
  static constexpr std::size_t max_workers = 1000;  // In one group.

  /// At level 1 each kept batch takes memory.
  std::size_t max_batches_at(Level level) const {
    return level == Level::one && max_batches == SIZE_MAX ? 1'000'000 : max_batches;
  }

  /// Of all durable subscriptions, in all their topics.
  std::size_t max_positions() const { return 10 * max_topics; }
};

}  // namespace tanist::topics
