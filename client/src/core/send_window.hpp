#pragma once

#include <algorithm>

#include "client/src/core/events.hpp"

namespace tanist::client {

/// Flow control for publishing: what all outboxes of one client have in flight, and the leader's
/// limits on that.
struct SendWindow {
  /// A batch costs a broker as much as a hundred messages do. Beyond this many in flight, the
  /// messages of many topics are batched rather than sent singly, but only until the next tick.
  static constexpr std::size_t max_batches = 512;

  /// Until a leader has named its limit, a message that any could reject travels alone, or it would
  /// take the rest of its batch with it.
  static constexpr std::size_t safe_batch_bytes = wire::message_floor_bytes;
  static constexpr std::size_t usual_batch_bytes = 64_KiB;

  const Instant& now;
  Effects& out;
  std::size_t max_message_bytes = wire::message_ceiling_bytes;
  std::size_t window_bytes = 0;
  std::size_t in_flight_bytes = 0;
  std::size_t in_flight_batches = 0;
  std::size_t answered_bytes = 0;  // Since the last tick.
  std::size_t full_batch_bytes = safe_batch_bytes;
  bool is_catching_up = false;  // From a tick until all that waited for it has left.

  /// The leader has given the window with its welcome, so retries need not wait for their claims.
  bool retries_early = false;
  std::optional<BrokerId> old_leader{};  // It speaks only level 1.

  bool has_room() const {
    return in_flight_bytes < window_bytes && (in_flight_batches < max_batches || is_catching_up);
  }

  void on(const wire::Welcome& welcome) {
    max_message_bytes = std::min(welcome.max_message_bytes, wire::message_ceiling_bytes);
    window_bytes = wire::max_window_bytes;
    retries_early = welcome.level.has_value();
    old_leader = welcome.level ? std::nullopt : std::optional(welcome.leader);
    full_batch_bytes = std::max(full_batch_bytes, usual_batch_bytes);
  }

  /// Larger batches are cheaper, but one that is slow to cross its link would cost the lease. So
  /// they grow only while many get through in a tick, and never beyond one packet.
  void tick() {
    if (full_batch_bytes != safe_batch_bytes)
      full_batch_bytes =
          std::clamp(std::exchange(answered_bytes, 0) / 16, usual_batch_bytes, 248_KiB);
    is_catching_up = true;
  }

  std::string too_large(std::string_view what) const {
    return fmt::format("the {} is larger than the limit of {} (--max-message)", what,
                       format_size(max_message_bytes));
  }
};

}  // namespace tanist::client
