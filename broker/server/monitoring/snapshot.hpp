#pragma once

#include <map>

#include "broker/node/stats.hpp"

namespace tanist::monitoring {

/// Each is empty while it is not known.
struct BrokerAddresses {
  std::string endpoint;
  std::string http;  // Such as http://127.0.0.1:7201.
};

/// How long the log's writes took, with their syncs.
struct SyncTimes {
  static constexpr std::array<Duration, 14> bounds{250us, 500us, 1ms,   2500us, 5ms, 10ms,   25ms,
                                                   50ms,  100ms, 250ms, 500ms,  1s,  2500ms, 10s};

  std::array<std::uint64_t, bounds.size() + 1> counts{};
  Duration sum{};

  void add(Duration time) {
    ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, time) - bounds.begin()));
    sum += time;
  }
};

/// What the shell counts, since the data folder was opened.
struct ShellCounts {
  node::PerValue<wire::RefusalCode> refusals{};
  std::uint64_t dropped_connections = 0;
  std::uint64_t timed_out_connections = 0;
  std::uint64_t evicted_connections = 0;
  SyncTimes syncs;
};

struct DiskUse {
  std::uint64_t used_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t budget_bytes = 0;
};

struct PermissionsState {
  std::uint32_t checksum = 0;  // Of those in force.
  bool file_is_broken = false;
};

/// A broker at one moment. All that HTTP serves is made from one, away from the loop.
struct Snapshot {
  BrokerId id{};
  ClusterId cluster{};
  std::map<BrokerId, BrokerAddresses> brokers;  // Every member.
  Instant taken_at{};
  WallTime wall_time{};
  WallTime started_at{};  // Of the process.

  /// Why the shell is not ready, whatever the node says. Empty if it has no such reason.
  std::string unready_reason;

  node::Stats stats;
  ShellCounts counts;
  DiskUse disk;
  std::size_t connections = 0;
  std::size_t max_client_connections = 0;
  PermissionsState permissions;
  std::size_t max_clients = 0;
  std::size_t max_topics = 0;
};

}  // namespace tanist::monitoring
