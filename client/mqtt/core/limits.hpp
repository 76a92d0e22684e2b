#pragma once

#include <optional>

#include "coordination/base/time.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt {

/// docs/mqtt.md says what happens beyond each.
struct Limits {
  std::size_t max_packet_bytes = 8_MiB;
  std::size_t max_connections = 20'000;
  Duration connect_timeout = 10s;
  Duration max_keep_alive{};  // 0 is none.
  std::size_t max_sessions = 100'000;
  Duration max_session_expiry = std::chrono::days(30);
  std::size_t max_subscriptions = 1000;
  std::size_t max_retained_bytes = 256_MiB;

  std::uint32_t max_session_expiry_seconds() const {
    return static_cast<std::uint32_t>(std::min<std::int64_t>(max_session_expiry / 1s, UINT32_MAX));
  }

  static constexpr std::size_t max_connect_bytes = 256_KiB;
  static constexpr std::size_t max_groups = 256;
  static constexpr std::uint16_t receive_maximum = 256;
  static constexpr std::uint16_t max_aliases = 64;
  static constexpr std::size_t max_in_flight = 256;
  static constexpr std::size_t max_in_flight_bytes = 1_MiB;
  static constexpr std::size_t max_total_in_flight_bytes = 256_MiB;
  static constexpr std::size_t small_message_bytes = 4_KiB;
  static constexpr std::size_t max_waiting_bytes = 1_MiB;
  static constexpr std::size_t max_total_waiting_bytes = 64_MiB;
  static constexpr std::size_t max_total_partial_bytes = 256_MiB;
  static constexpr std::size_t max_unsent_bytes = 64_KiB;
  static constexpr std::size_t max_claims = 10'000;
  static constexpr std::size_t max_total_claims = 100'000;
};

}  // namespace tanist::mqtt
