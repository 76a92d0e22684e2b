#pragma once

#include <vector>

#include "broker/topics/group.hpp"
#include "broker/topics/producers.hpp"
#include "broker/topics/timeline.hpp"
#include "coordination/wire/client_protocol.hpp"
#include "coordination/wire/configuration.hpp"

// What a checkpoint holds. The declarations are the disk format: see docs/disk-format.md.
// The format defines terms, retentions and handovers as the wire's, so those types are fixed too.
namespace tanist::topics {

struct AckRecord {
  Sequence sequence;
  wire::PublishStatus status;
  Offset first_offset;
};

struct ClaimRecord {
  SessionId session;
  HandleId handle;
  wire::ClaimTerms terms;
  Index seniority;
  bool live;
  bool is_idle;
  bool is_warming;
  Sequence next_sequence;
  std::vector<AckRecord> acks;
};

struct BatchRecord {
  Offset first;
  Index entry;
  std::uint64_t stored_at;
  std::uint64_t bytes_before;
};

struct SummaryRecord {
  std::uint64_t bytes;
  std::uint64_t batches;
  Index oldest_entry;
  std::uint64_t oldest_at;
  wire::Cuts cuts;
};

/// A durable subscription that has claims has one of these too, under its key, for its handovers.
struct TopicRecord {
  std::string name;
  Generation generation;
  wire::Retention retention;
  std::optional<wire::Mark> last_mark;
  Index fencing_token;
  std::vector<wire::Handover> handovers;
  Offset first;
  Offset end;
  std::uint64_t total_bytes;
  std::vector<BatchRecord> batches;
  std::optional<Offset> last_key;
  wire::Tagged<1, SummaryRecord> summary{};  // With it, `batches` are only the newest.
  wire::Tagged<2, Offset> relay_limit{};
};

struct PositionRecord {
  std::string topic;
  Offset next;
};

struct DurableRecord {
  std::string key;
  std::vector<PositionRecord> positions;
  wire::Tagged<1, Index> told{};
  wire::Tagged<2, bool> holds{};
  wire::Tagged<3, Index> sought_at{};
  wire::Tagged<4, Unpositioned> unpositioned{};
};

struct DeletionRecord {
  std::string topic;
  Index entry;
  Generation generation;
  Offset end;
  std::vector<PositionRecord> positions;  // Each names a durable subscription, by its key.
};

struct JobRecord {
  Offset offset;
  Job job;
};

struct PartitionRecord {
  std::string topic;
  Offset frontier;
  std::uint64_t unsettled;
  std::vector<JobRecord> jobs;  // By offset.
};

struct GroupRecord {
  GroupId id;
  wire::GroupSettings settings;
  Group::Totals totals;
  std::vector<PartitionRecord> partitions;  // By topic.
};

struct CheckpointRecord {
  std::vector<wire::EpochStart> epoch_starts;
  std::vector<ClaimRecord> claims;      // By session and handle.
  std::vector<TopicRecord> topics;      // By name.
  std::vector<DurableRecord> durables;  // By key.
  wire::Tagged<1, wire::Configuration> configuration{};
  wire::Tagged<2, std::vector<DeletionRecord>> deletions{};  // Oldest first.
  wire::Tagged<3, Timeline> timeline{};
  wire::Tagged<4, std::vector<wire::PatternLimits>> pattern_limits{};
  wire::Tagged<5, Index> listed_after{};
  wire::Tagged<6, std::vector<GroupRecord>> groups{};  // By name.
  wire::Tagged<7, std::vector<Producers::Record>> producers{};
};

}  // namespace tanist::topics
