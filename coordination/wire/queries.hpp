#pragma once

#include <variant>
#include <vector>

#include "coordination/base/bytes.hpp"
#include "coordination/base/units.hpp"
#include "coordination/wire/jobs.hpp"
#include "coordination/wire/lineage.hpp"

// What a client can ask of the leader, and the answers. Every question is safe to repeat. As in
// client_protocol.hpp, the declarations are the wire format.
namespace tanist::wire {

constexpr Duration longest_survey = 1min;

/// One client lists no more in a survey.
constexpr std::size_t max_activities = 1000;

// A backup asks for so much at a time. An answer is larger only if it is one block.
constexpr std::size_t image_part_bytes = 256_KiB;
constexpr std::size_t blocks_answer_bytes = 1_MiB;
constexpr std::size_t max_asked_ranges = 256;

struct AskStatus {};
struct AskOwners {
  std::string topic;
};
struct AskTopics {
  std::string after;
};
struct AskStepDown {
  Epoch epoch;  // A later leader does nothing.
};
struct AskTopic {
  std::string topic;
};
struct AskSetRetention {
  std::string topic;  // From level 2 on, it may be a pattern.
  Retention changes;
};
struct AskDelete {
  std::string topic;
  Generation generation;  // A later one is left alone.
};

/// Changes the asker's own claim or, with handle 0, the topic's claims of that name.
struct AskSetStrength {
  HandleId publisher;
  std::string topic;
  std::string name;
  std::int32_t strength;
};
struct AskDurables {
  std::string after;  // A `DurableId::key`.
};
struct AskDeleteDurable {
  std::string name;
};
struct AskSurvey {
  Duration time;
};

/// Raises the cluster to the highest level that the leader has.
struct AskUpgrade {
  static constexpr Level since = Level::two;
};

/// It is answered once the broker is a learner. Unless it is to stay one, the cluster then makes it
/// a voter by itself.
struct AskAddBroker {
  static constexpr Level since = Level::two;
  BrokerId broker;
  bool stays_learner;
};

struct AskRemoveBroker {
  static constexpr Level since = Level::two;
  BrokerId broker;
};

/// Begins a backup. The answer is the first `ImagePart` of a `backup::Image` that is made now.
struct AskImage {
  static constexpr Level since = Level::two;
  Lineage earlier;  // Of the blocks that the asker already has.
};

struct AskImagePart {
  static constexpr Level since = Level::two;
  std::uint32_t checksum;  // Names the image.
  std::uint64_t from;
};

struct AskBlocks {
  static constexpr Level since = Level::two;
  Lineage image;  // That the ranges belong to.
  std::vector<OffsetRange> ranges;
};

struct AskPatternLimits {
  static constexpr Level since = Level::two;
};

/// Moves the durable subscriptions of that name, unless one is in use.
struct AskSeekDurable {
  static constexpr Level since = Level::two;
  std::string name;
  Start start;
};

/// Ends the holds of the durable subscriptions of that name.
struct AskReleaseDurable {
  static constexpr Level since = Level::two;
  std::string name;
};

struct AskGroups {
  static constexpr Level since = Level::two;
  std::string after;  // A group's name.
};

/// Changes the settings that are given.
struct AskSetGroup {
  static constexpr Level since = Level::two;
  std::string name;
  std::optional<std::uint32_t> attempts;
  std::optional<Duration> backoff;
  std::optional<Duration> job_timeout;
};

struct AskRedriveGroup {
  static constexpr Level since = Level::two;
  std::string name;
};

struct AskDeleteGroup {
  static constexpr Level since = Level::two;
  std::string name;
};

using Question =
    std::variant<AskStatus, AskOwners, AskTopics, AskStepDown, AskTopic, AskSetRetention, AskDelete,
                 AskSetStrength, AskDurables, AskDeleteDurable, AskSurvey, AskUpgrade, AskAddBroker,
                 AskRemoveBroker, AskImage, AskImagePart, AskBlocks, AskPatternLimits,
                 AskSeekDurable, AskReleaseDurable, AskGroups, AskSetGroup, AskRedriveGroup,
                 AskDeleteGroup>;

enum class BrokerRole : std::uint8_t { leader, follower, recovering, down, learner };
constexpr BrokerRole last_of(BrokerRole) { return BrokerRole::learner; }

struct BrokerDetails {
  std::string version;  // Empty while it is not connected to the leader.
  std::optional<std::uint64_t> subscriptions{};
  bool is_voter = false;
  bool is_joining = false;    // A learner that is to become a voter.
  bool is_caught_up = false;  // It has the whole history, and keeps up with the log.
};

struct BrokerReport {
  BrokerId id;
  BrokerRole role;
  std::uint64_t lag;
  std::string endpoint;
  Tagged<1, BrokerDetails> details{};
};

enum class Severity : std::uint8_t { notice, warning, critical };
constexpr Severity last_of(Severity) { return Severity::critical; }

/// Something that an operator should know, in words that are shown as they come.
struct Warning {
  Severity severity;
  std::string code;
  std::string problem;
  std::string risk;
  std::string remedy;
};

struct StatusReport {
  Epoch epoch;
  BrokerId leader;  // After a `StatusHello` it may be 0, for none.
  std::vector<BrokerReport> brokers;
  Tagged<1, Level> level{};
  Tagged<2, std::vector<Warning>> warnings{};  // The worst first.
  Tagged<3, BrokerId> reporter{};
};

struct ClaimReport {
  Index seniority;
  std::string publisher;
  std::int32_t strength;
  bool shared;
  bool live;
  bool owns;
};
struct OwnersReport {
  std::vector<ClaimReport> claims;  // Best first.
  std::optional<Handover> last_handover{};
};

/// Where each limit was set: the topic's own name, a pattern, or empty for the default.
struct LimitSources {
  std::string messages;
  std::string bytes;
  std::string microseconds;
};

/// What a topic has lost for want of room, although its limits allowed it.
struct Cuts {
  std::uint64_t messages = 0;
  Timestamp last_at = 0;
};

struct TopicDetails {
  LimitSources sources;
  std::optional<Timestamp> oldest_at;  // Of the oldest batch that it keeps.
  Cuts cuts;
  std::string held_by;  // The holding durable subscription or group that is furthest behind.
};

struct TopicReport {
  std::string topic;
  Offset first;
  Offset end;
  std::uint64_t live_claims;
  bool shared;
  std::string owner;
  Generation generation;
  std::uint64_t bytes;
  Retention retention;  // With the defaults filled in.
  Tagged<1, TopicDetails> details{};
  Tagged<2, bool> relayed{};
};
struct TopicsReport {
  std::vector<TopicReport> topics;  // One page, by name. Empty past the last.
};

struct PatternLimits {
  std::string pattern;
  Retention retention;  // Only what was set.
};
struct PatternLimitsReport {
  std::vector<PatternLimits> patterns;  // The most specific first.
};

struct Done {};

struct DurableDetails {
  static constexpr std::uint32_t whole = 1'000'000;

  bool holds = false;
  Duration lag_time{};     // The age of the oldest message that is kept and not acknowledged.
  std::uint64_t lost = 0;  // The part of its lag that is no longer kept.

  /// How much of the nearest limit its unacknowledged messages fill, out of `whole`. There it
  /// loses some or, if it holds, its publishers are rejected.
  std::uint32_t fill = 0;
};

struct DurableReport {
  DurableId id;
  std::string holder;
  std::uint64_t live_claims;
  std::uint64_t lag;
  Tagged<1, DurableDetails> details{};
};
struct DurablesReport {
  std::vector<DurableReport> durables;  // One page, by id. Empty past the last.
};

struct GroupsReport {
  std::vector<GroupReport> groups;  // One page, by name. Empty past the last.
};

enum class Duty : std::uint8_t { publisher, subscriber, replier };
constexpr Duty last_of(Duty) { return Duty::replier; }

struct Activity {
  std::string topic;
  Duty duty;
  std::string name;  // Of the claim, or of the durable subscription.
  std::uint64_t progress;
  std::uint64_t lag;  // A subscriber's is filled in by the leader.
  bool stands_by = false;
};

/// How a client calls itself.
struct Identity {
  std::string name;
  std::string host;
  std::uint32_t pid;
};

struct ClientReport {
  Identity identity;
  bool answered = false;
  std::vector<Activity> activities{};
  std::uint64_t omitted = 0;
};
struct SurveyReport {
  std::vector<ClientReport> clients;
};

struct ImagePart {
  std::uint32_t checksum;  // Of the whole image,
  std::uint64_t size;      // as is this.
  Index shared;            // The last entry that its log shares with `AskImage::earlier`.
  Bytes bytes;
};

/// Messages are gone if their topic has let go of them, and lost if no broker has them undamaged.
enum class BlockFate : std::uint8_t { sent, gone, lost };
constexpr BlockFate last_of(BlockFate) { return BlockFate::lost; }

/// What has become of the next messages that were asked for. A block may begin before them.
struct BlockReport {
  BlockFate fate;
  Offset first;
  Offset end;

  // If it is sent.
  Position position{};
  std::uint32_t batches = 0;
  std::uint32_t size = 0;
};

/// Answers for the first of the messages that were asked for, in order. For none, while the leader
/// lacks the first and is still asking its peers.
struct BlocksReport {
  std::vector<BlockReport> blocks;
  Bytes data;  // Those that are sent, one after the other.
};

/// The leader does not hold that image, or is on another branch of history. Ask for a new one.
struct Outdated {};

using Report =
    std::variant<StatusReport, OwnersReport, TopicsReport, Done, DurablesReport, SurveyReport,
                 ImagePart, BlocksReport, Outdated, PatternLimitsReport, GroupsReport>;

}  // namespace tanist::wire
