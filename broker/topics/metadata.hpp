#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/topics/group.hpp"
#include "broker/topics/indexed_map.hpp"
#include "broker/topics/pattern_limits.hpp"
#include "broker/topics/producers.hpp"

namespace tanist::topics {

/// Exists while it has a claim or a setting, or has had a message.
struct Topic : Ownership {
  Offset end{};
  Generation generation{};
  wire::Retention retention{};
  std::optional<wire::Mark> last_mark{};

  /// Set from a relayed claim until the next of another kind. A leader may have used the offsets
  /// from `end` up to here, and none beyond (R1).
  std::optional<Offset> relay_limit{};

  // Neither is in a checkpoint.
  wire::Retention inherited{};     // From the patterns that match it.
  std::uint64_t stored_bytes = 0;  // Only the difference between two copies means anything.

  /// Those that a user has set, for it or by a pattern.
  wire::Retention limits() const { return retention.over(inherited); }
  bool is_relayed() const { return relay_limit.has_value(); }
};

/// A durable subscription. Its subscribers claim it, and only the owner is served.
struct Durable : Ownership {
  /// By topic, the first offset that is not acknowledged. A missing one is 0.
  std::map<std::string, Offset> positions{};
  Index told{};  // Its subscribers have been told of the deletions up to here.
  bool holds = false;
  Index sought_at{};                           // The last `SeekDurable`.
  std::optional<Unpositioned> unpositioned{};  // Until then, nobody is served.
};

/// Of the durable subscriptions and groups that hold a topic, the one that is furthest behind.
struct Hold {
  const std::string* name;
  bool is_group;
  Offset position;
};

/// Topics, durable subscriptions, groups and claims, without the messages. It is the same on every
/// broker that has applied the same entries. A leader keeps a second, pending copy that runs ahead
/// of the commit, to validate requests against.
class Metadata {
 public:
  using Topics = IndexedMap<Topic>;
  using Durables = std::map<DurableId, Durable>;
  using Groups = std::map<std::string, Group, std::less<>>;

  /// The rankings are rebuilt from `claims`.
  static Result<Metadata> restore(Topics topics, std::vector<Claim> claims, Durables durables,
                                  Groups groups, PatternLimits patterns, Producers producers);

  /// Fails on a command that no leader would have written here.
  Result<> apply(Index index, const Command& command);

  const Topics& topics() const { return topics_; }
  const std::map<ClaimKey, Claim>& claims() const { return claims_; }
  const Durables& durables() const { return durables_; }
  const Groups& groups() const { return groups_; }

  const PatternLimits& pattern_limits() const { return pattern_limits_; }
  const Producers& producers() const { return producers_; }

  /// Rises when the limits or the holds of many topics may have changed. It is in no checkpoint.
  std::uint64_t limits_version() const { return limits_version_; }

  /// It is good until the metadata next changes.
  std::optional<Hold> hold_on(const std::string& topic) const;

  /// Those on that one topic or, for a pattern with wildcards, all that have wildcards.
  std::size_t count_holds_like(const std::string& pattern) const;

  /// Those that read the topic, or have their dead letters there.
  std::vector<const Group*> groups_on(const std::string& topic) const;
  const Group* find_group(std::string_view name) const;
  std::size_t count_open_jobs() const { return open_jobs_; }

  /// Each partition of a group counts as one.
  std::size_t count_positions() const { return positions_; }
  Offset acknowledged(const DurableId& durable, const std::string& topic) const;

  /// Each gives an empty one if it does not exist.
  const Topic& topic_named(std::string_view name) const;
  const Ownership& ownership_of(const Target& target) const;

  const Claim* find(ClaimKey key) const;

  /// Those that would rank best come first.
  std::vector<ClaimKey> claims_of(SessionId session) const;
  std::size_t count_claims_of(SessionId session) const;
  Offset end_of(std::string_view topic) const { return topic_named(topic).end; }
  Generation generation_of(std::string_view topic) const { return topic_named(topic).generation; }

  /// The limits that a user has set, for the topic or by a pattern.
  wire::Retention limits_of(std::string_view topic) const;

  /// The best live claim, but a warming one only if there is no other. Null if there is none, or
  /// the topic is shared.
  const Claim* owner_of(const Ownership& ownership) const;
  bool owns(const Claim& claim) const;

  /// Empty if it has no owner.
  std::string owner_name(const Ownership& ownership) const;

  /// The target whose claims `command` is about to change, if any.
  std::optional<Target> claims_changed_by(const Command& command) const;

 private:
  Ownership& find_or_add(const Target& target);
  Topic& find_or_add_topic(const std::string& name);
  void set_retention(const SetRetention& command);
  Result<> hold_durable(const HoldDurable& command);
  void set_hold(const DurableId& id, bool holds);
  void list_hold(const std::string& pattern, const Target& holder, bool holds);
  void for_each_holder(const std::string& topic, const auto& visit) const;
  void add_group(Group group);
  void set_group(const SetGroup& command);
  Result<> change_group(const std::string& name, const auto& change);
  Result<> update_jobs(Index index, const UpdateJobs& command);
  Result<> redrive_group(const std::string& name);
  Result<> delete_group(const std::string& name);
  void delete_partitions(const std::string& topic);
  void release_jobs(const Claim& claim, bool has_died);
  Result<> seek_durable(Index index, const SeekDurable& command);
  Result<> change(Index index, const Command& command);
  void note_handover(Ownership& ownership, wire::Handover handover, Index earlier_owner);
  void rank(const Claim& claim);
  void delete_topic(const std::string& name);
  Result<> move_durable(const MoveDurable& command);
  Result<> position_durable(Index index, const PositionDurable& command);
  Result<> advance_relay(Index index, const AdvanceRelay& command);
  Result<> delete_durable(const DeleteDurable& command);
  void drop_if_unused(const Target& target);
  Result<> open(Claim claim);
  void count_live(const Claim& claim, bool live);
  void set_live(Claim& claim, bool live);
  void end(Claim& claim);
  Result<> store(Index index, const StoreBatch& command);
  Result<> cache_ack(const BatchTag& tag, wire::PublishStatus status, Offset first_offset);

  std::map<ClaimKey, Claim> claims_;
  std::map<SessionId, std::size_t> claim_counts_;
  Topics topics_;
  Durables durables_;
  Groups groups_;
  PatternLimits pattern_limits_;
  Producers producers_;

  std::multimap<std::string, Target> holds_;  // By topic, or under "" if it has wildcards.
  std::size_t positions_ = 0;
  std::size_t open_jobs_ = 0;
  std::uint64_t limits_version_ = 0;
};

}  // namespace tanist::topics
