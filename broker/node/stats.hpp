#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "broker/delivery/counts.hpp"
#include "broker/history/room.hpp"
#include "coordination/wire/configuration.hpp"
#include "coordination/wire/jobs.hpp"
#include "coordination/wire/peer_protocol.hpp"

// What a node tells an operator of itself: plain values, of a size that no client can raise.
namespace tanist::node {

/// An isolated leader hears no majority, or gets no further with one.
enum class Role : std::uint8_t { starting, recovering, follower, leader, isolated, learner };
constexpr Role last_of(Role) { return Role::learner; }

enum class Readiness : std::uint8_t {
  ready,
  recovering,
  no_leader,
  no_majority,
  stalled,
  starting_epoch,
  handing_over,
  catching_up,
  repairing,
  no_zookeeper,
  disk_full,
  disk_stalled,
  not_added
};

/// An array with a place for each value of an enum.
template <class Enum, class T = std::uint64_t>
using PerValue = std::array<T, raw(last_of(Enum{})) + 1>;

/// What a leader has sent to backups.
struct BackupCounts {
  std::uint64_t images = 0;
  std::uint64_t batches = 0;
  std::uint64_t bytes = 0;
};

/// Since the node was made.
struct Counts {
  // By every broker, leaving out what it goes through to catch up after its start.
  std::uint64_t elections = 0;
  std::uint64_t committed_messages = 0;
  std::uint64_t committed_batches = 0;
  std::uint64_t committed_bytes = 0;
  PerValue<wire::Cause> handovers{};

  // By a leader alone.
  PerValue<wire::PublishStatus> refused_messages{};
  std::uint64_t refused_for_holds = 0;     // These two are part of
  std::uint64_t refused_for_promises = 0;  // `PublishStatus::no_room`.
  std::uint64_t cut_messages = 0;          // For want of room, although their limits allowed them.
  std::uint64_t relayed_messages = 0;
  std::uint64_t relayed_bytes = 0;
  BackupCounts backups{};

  delivery::Counts delivery{};  // By whichever broker serves the subscription.
};

struct Elected {
  Epoch epoch;
  BrokerId leader;
  std::optional<Duration> leaderless;  // Since this broker gave up on the last leader.
};

struct LeaderLost {
  Epoch epoch;
  BrokerId leader;
};

struct HandedOver {
  std::string topic;
  wire::Handover handover;
};

struct Event {
  WallTime at;  // When this broker learnt of it.
  std::variant<Elected, LeaderLost, HandedOver> what;
};

/// A time for which this broker lacked something.
struct Incident {
  enum class Kind : std::uint8_t { no_leader, no_zookeeper, broker_down };

  Kind kind;
  BrokerId broker;  // The one that was down.
  WallTime began;
  Duration lasted{};
  bool is_over = false;
};
constexpr Incident::Kind last_of(Incident::Kind) { return Incident::Kind::broker_down; }

/// A member of the cluster. A leader knows how each keeps up; any other broker, only whether it
/// answers.
struct BrokerView {
  wire::BrokerReport report;             // With its details.
  std::optional<wire::Health> health{};  // If it is known.
};

/// The MQTT gateways, which are known by their claims on their journal.
struct GatewayStats {
  static constexpr std::size_t max_listed = 100;

  std::size_t count = 0;
  std::vector<wire::ClaimReport> listed{};
};

struct TopicSummary {
  std::string name;
  Offset end;
  std::uint64_t bytes;
  bool shared;
  std::string owner;
  std::vector<wire::ClaimReport> claims;  // The best few.
  std::size_t claim_count;
};

/// How far behind the durable subscriptions are, connected or not.
struct DurableLags {
  static constexpr std::size_t max_listed = 100;

  std::size_t count = 0;
  std::uint64_t messages = 0;                 // Of all together.
  Duration longest{};                         // Of any one.
  std::vector<wire::DurableReport> listed{};  // Those that are nearest to a limit.
};

/// The work queues.
struct GroupStats {
  static constexpr std::size_t max_listed = 100;

  std::size_t count = 0;
  std::vector<wire::GroupReport> listed{};  // Those that are most in need of an operator.
};

/// The files and the index of the history.
struct HistoryStats {
  std::uint64_t bytes = 0;  // That the topics keep, as their limits count them.
  std::uint64_t budget_bytes = 0;
  history::Room room{};  // Only a leader knows.
  std::uint64_t runs = 0;
  std::uint64_t index_rebuilds = 0;
  std::uint64_t copied_bytes = 0;  // The part of `bytes` that this broker has.
};

struct Pool {
  const char* name;
  std::size_t bytes;
  std::size_t limit_bytes;
};

struct Stats {
  /// The fill from which a reader is warned of.
  static constexpr std::uint32_t near_limit = wire::DurableDetails::whole / 4 * 3;

  BrokerId id{};
  Role role = Role::starting;
  Readiness readiness = Readiness::no_leader;
  Epoch epoch{};
  std::optional<BrokerId> leader;
  Duration leaderless_for{};
  Index applied{};
  wire::Configuration configuration;
  wire::Health health{.has_full_history = false, .has_zookeeper = false};
  Counts counts;
  std::vector<BrokerView> brokers;  // By id.
  GatewayStats gateways;

  std::size_t topic_count = 0;
  std::size_t max_topics = 0;
  std::size_t claim_count = 0;
  std::vector<TopicSummary> topics;  // Some of them, by name.
  std::vector<Event> events;         // The latest, oldest first.
  std::vector<Incident> incidents;

  HistoryStats history;
  std::vector<Pool> pools;

  // Of the clients that it serves, which on a follower are its readers.
  std::size_t clients = 0;
  std::size_t sessions = 0;  // With those that have gone, and whose claims are yet to end.
  std::size_t max_sessions = 0;
  std::size_t max_connections = SIZE_MAX;
  std::size_t warm_connections = 0;
  std::size_t subscriptions = 0;
  delivery::Lag lag;
  static constexpr std::chrono::minutes timed_out_shown_for{15};
  std::vector<delivery::SubscriberReport> timed_out;  // They had lost messages by then.
  std::string slowest_client;

  // Only a leader has these.
  DurableLags durables;
  GroupStats groups;

  bool leads() const { return role == Role::leader || role == Role::isolated; }
  Pool& pool_named(std::string_view name) { return *std::ranges::find(pools, name, &Pool::name); }
};

}  // namespace tanist::node
