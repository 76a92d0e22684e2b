#pragma once

#include <string>
#include <vector>

#include "coordination/base/ids.hpp"
#include "coordination/base/result.hpp"

namespace tanist::wire {

constexpr std::size_t max_voters = 7;
constexpr std::size_t max_members = 9;
constexpr BrokerId highest_broker_id{999};

/// Raft's configuration: who the members of a cluster are, and its level. From level 2 on it is an
/// entry of the log, and the declaration is the disk format. Each list is sorted.
struct Configuration {
  Level level = Level::one;
  std::vector<BrokerId> voters;
  std::vector<BrokerId> learners{};  // They copy the log, and count for nothing.
  std::vector<BrokerId> removed{};   // Their ids are never used again.
  BrokerId joining{};                // A learner that becomes a voter once it has caught up.
  Index changed_at{};                // Each new leader repeats the configuration, unchanged.
  ClusterId origin{};                // If it was restored: the first cluster with this history.
  std::uint64_t stamp = 0;           // Of the leader that wrote it: see `EpochStart`.

  bool is_voter(BrokerId broker) const;
  bool is_learner(BrokerId broker) const;
  bool is_member(BrokerId broker) const { return is_voter(broker) || is_learner(broker); }
  bool is_removed(BrokerId broker) const;
  bool is_only_voter(BrokerId broker) const { return voters == std::vector{broker}; }
  std::vector<BrokerId> members() const;
  std::size_t majority() const { return voters.size() / 2 + 1; }

  // Each gives the configuration after one change.
  Configuration with_learner(BrokerId broker) const;
  Configuration with_voter(BrokerId broker) const;
  Configuration without(BrokerId broker) const;

  bool operator==(const Configuration&) const = default;
};

/// For one that comes from a peer, a disk or ZooKeeper.
Result<> check_configuration(const Configuration& configuration);

/// Such as "1,2,3".
std::string format_ids(const std::vector<BrokerId>& brokers);

}  // namespace tanist::wire
