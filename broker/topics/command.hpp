#pragma once

#include <variant>

#include "broker/topics/job.hpp"
#include "coordination/wire/client_protocol.hpp"

// What a log entry can say. The declarations are the disk format: see docs/disk-format.md.
namespace tanist::topics {

using wire::Cause;

struct OpenClaim {
  ClaimKey key;
  wire::ClaimTerms terms;
};

struct SuspendClaim {
  ClaimKey key;
  Cause cause;
};

struct ReviveClaim {
  ClaimKey key;
};

struct EndClaim {
  ClaimKey key;
  Cause cause;
};

struct BatchTag {
  ClaimKey key;
  Sequence sequence;
  Sequence lowest_awaited;
};

/// The answer to a worker's report, which a retry of it gets too.
struct ReportTag {
  Sequence sequence;
  Sequence lowest_awaited;
  wire::PublishStatus status = wire::PublishStatus::committed;
};

struct UpdateJobs {
  static constexpr Level since = Level::two;
  std::string group;
  ClaimKey worker{};  // That holds the jobs, or gets them.
  std::optional<ReportTag> report{};
  std::vector<PartitionChange> partitions{};

  /// Extends the last change if it is of that topic.
  PartitionChange& in(const std::string& topic) {
    if (partitions.empty() || partitions.back().topic != topic) partitions.push_back({topic});
    return partitions.back();
  }
};

/// Says all that a delivery needs, since the claim may be long gone by then.
struct StoreBatch {
  BatchTag tag;
  std::string topic;
  std::string publisher;
  Offset first_offset;
  std::uint32_t count;
  Timestamp stored_at;
  Bytes batch;
  std::optional<std::uint32_t> last_key{};  // Its index in the batch.
  std::optional<wire::Mark> last_mark{};    // Only from a gapless publisher.

  /// Settles the job whose results or dead letter this is (W4). Then `tag` is empty.
  wire::Tagged<1, UpdateJobs> jobs{};
  wire::Tagged<2, wire::ProducerSequence> once{};
};

/// Keeps the answer without the payload, so that a retry after a failover gets the same one.
struct RefuseBatch {
  BatchTag tag;
  wire::PublishStatus status;
};

/// A topic lets go of its messages before `first`.
struct Trim {
  std::string topic;
  Generation generation;
  Offset first;
  wire::Tagged<1, TrimEffect> effect{};  // Always there from level 2 on.
};

struct TrimTopics {
  std::vector<Trim> trims;
};

struct SetRetention {
  std::string topic;  // From level 2 on, it may be a pattern.
  wire::Retention changes;
};

/// Its claims stay, and go on from offset 0.
struct DeleteTopic {
  std::string topic;
};

struct SetStrength {
  ClaimKey key;
  std::int32_t strength;
};

/// A gapless newcomer can now take over without leaving a gap.
struct ReadyClaim {
  ClaimKey key;
};

/// Makes the durable subscription if need be, and moves it forward in these topics.
struct MoveDurable {
  std::string durable;  // A `DurableId::key`.
  std::vector<wire::TopicPosition> positions;
  wire::Tagged<1, Index> told{};
};

struct DeleteDurable {
  std::string durable;  // A `DurableId::key`.
};

/// While a durable subscription holds, what it has not acknowledged is never trimmed.
struct HoldDurable {
  static constexpr Level since = Level::two;
  std::string durable;  // A `DurableId::key`.
  bool holds;
};

/// An operator replaces all the positions of a durable subscription that has no claims.
struct SeekDurable {
  static constexpr Level since = Level::two;
  std::string durable;  // A `DurableId::key`.
  std::vector<wire::TopicPosition> positions;
};

/// Makes a group that begins at these positions, or changes the settings of one.
struct SetGroup {
  static constexpr Level since = Level::two;
  wire::GroupId id;
  wire::GroupSettings settings;
  std::vector<wire::TopicPosition> positions{};
};

/// The group's dead letters so far become jobs again.
struct RedriveGroup {
  static constexpr Level since = Level::two;
  std::string group;
};

/// It has no claims.
struct DeleteGroup {
  static constexpr Level since = Level::two;
  std::string group;
};

/// A relayed topic has reached `end`, and this leader may give out the offsets up to `limit`.
struct AdvanceRelay {
  static constexpr Level since = Level::two;
  std::string topic;
  Offset end;
  Offset limit;
};

/// The topics whose names sort after `after` have yet to get their first position, from `start`.
struct Unpositioned {
  wire::Start start;
  std::string after;
};

/// Makes a durable subscription that matches many topics, a slice of them at a time.
struct PositionDurable {
  static constexpr Level since = Level::two;
  std::string durable;  // A `DurableId::key`.
  std::vector<wire::TopicPosition> positions;
  std::optional<Unpositioned> rest;
};

using Command =
    std::variant<OpenClaim, SuspendClaim, ReviveClaim, EndClaim, StoreBatch, RefuseBatch,
                 TrimTopics, SetRetention, DeleteTopic, SetStrength, ReadyClaim, MoveDurable,
                 DeleteDurable, HoldDurable, SeekDurable, SetGroup, UpdateJobs, RedriveGroup,
                 DeleteGroup, AdvanceRelay, PositionDurable>;

/// `level` is that of the cluster.
Bytes encode(const Command& command, Level level = highest_level);
Result<Command> decode_command(const Bytes& data);

}  // namespace tanist::topics
