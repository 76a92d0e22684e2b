#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tanist/publisher.hpp>

namespace tanist {

enum class BrokerRole { leader, follower, recovering, down };
const char* to_string(BrokerRole role);

struct BrokerStatus {
  std::uint32_t id = 0;
  BrokerRole role = BrokerRole::down;
  std::uint64_t lag = 0;  // Committed log entries that it has not synced.
  std::string endpoint{};
};

struct ClusterStatus {
  std::uint64_t epoch = 0;
  std::uint32_t leader = 0;
  std::vector<BrokerStatus> brokers{};
};

struct ClaimStatus {
  std::string publisher{};
  std::int32_t strength = 0;
  bool shared = false;
  bool live = false;  // If not, it is suspended, and keeps its rank.
  Role role = Role::standby;
};

struct Ownership {
  std::optional<std::string> owner{};  // Nothing if no claim is live, or the topic is shared.
  std::vector<ClaimStatus> claims{};   // Best first.
};

/// What a topic keeps: its latest messages, as far as all three limits allow.
struct Retention {
  static constexpr std::uint64_t unlimited = UINT64_MAX;
  static constexpr std::chrono::microseconds forever = std::chrono::microseconds::max();

  std::optional<std::uint64_t> messages{};
  std::optional<std::uint64_t> bytes{};
  std::optional<std::chrono::microseconds> age{};
};

struct TopicStatus {
  std::string topic{};
  std::uint64_t first_offset = 0;  // Its history is [first_offset, next_offset).
  std::uint64_t next_offset = 0;
  std::uint64_t publishers = 0;  // Live ones.
  bool shared = false;
  std::optional<std::string> owner{};
  std::uint64_t bytes = 0;
  Retention retention{};  // The limits in force, the cluster's defaults included. Not set is none.
};

}  // namespace tanist
