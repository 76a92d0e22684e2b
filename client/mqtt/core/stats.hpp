#pragma once

#include <array>
#include <cstdint>
#include <map>

namespace tanist::mqtt {

/// What a gateway has done since its process started, and what it has now.
struct Stats {
  std::uint64_t connects = 0;                     // That were accepted.
  std::map<std::uint8_t, std::uint64_t> closes;   // By the gateway, by MQTT 5 reason code.
  std::array<std::uint64_t, 3> received{};        // Messages, by QoS.
  std::array<std::uint64_t, 3> sent{};            // Messages, by QoS.
  std::map<std::uint8_t, std::uint64_t> refused;  // Messages, by MQTT 5 reason code.
  std::uint64_t standby = 0;                      // Messages of standbys.
  std::uint64_t missed = 0;                       // Gone before a subscriber had read them.
  std::uint64_t expired = 0;                      // Not sent, for their expiry interval.
  std::uint64_t too_large = 0;                    // Not sent, for their size.
  std::uint64_t wills_sent = 0;
  std::uint64_t restarts = 0;  // After it was taken for dead, or lost its place in the journal.

  bool is_serving = false;  // Its own heartbeats have come back within the last 5 s.
  std::uint64_t connections = 0;
  std::uint64_t claims = 0;
  std::uint64_t waiting_bytes = 0;  // For the cluster.

  // Of the whole cluster.
  std::uint64_t gateways = 0;
  std::uint64_t sessions = 0;
  std::uint64_t retained_messages = 0;
  std::uint64_t retained_bytes = 0;
  std::uint64_t in_flight_bytes = 0;
};

}  // namespace tanist::mqtt
