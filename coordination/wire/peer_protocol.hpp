#pragma once

#include <variant>

#include "coordination/wire/client_protocol.hpp"

// What brokers say to each other. Any of it may be lost. As in client_protocol.hpp, the
// declarations are the wire format.
namespace tanist::wire {

/// "Would you vote for me?" It changes nothing, so one broker with a bad link deposes nobody.
struct PreVote {
  std::uint64_t round;
  Position last;
  bool survivor;  // Declared so by an operator: even recovering brokers may elect it.
};

struct PreVoteReply {
  std::uint64_t round;
  bool willing;
};

struct VoteRequest {
  Position last;
  bool survivor;
};

struct VoteReply {
  bool granted;
};

/// A recovering broker counts again once it holds `barrier`.
struct Admission {
  std::uint64_t recovery;  // From its Ack; 0 for none.
  Index barrier;
};

struct Heartbeat {
  std::uint64_t round;
  Index commit;
  bool isolated;  // The leader cannot commit, so followers may replace it.
  Admission admission;
};

/// "Does your log hold `previous`?" It finds appends that were lost.
struct Probe {
  std::uint64_t attempt;
  Position previous;
};

/// Raft's AppendEntries, with one entry.
struct Append {
  Probe after;
  Index commit;
  Epoch entry_epoch;
  Bytes data;
};

struct Health {
  bool has_full_history = true;  // It has every batch that topics keep.
  bool has_room = true;
  bool disk_responds = true;
  bool has_zookeeper = true;
};

struct Ack {
  std::uint64_t round;     // The latest heartbeat heard.
  Index synced;            // Up to here the log equals the leader's, and is on disk.
  std::uint64_t recovery;  // Random and not 0 while the sender is recovering.
  Health health;
};

/// Answers a Probe or an Append that does not fit the log.
struct Mismatch {
  std::uint64_t attempt;
  Position hint;  // The last entry that could still be common.
};

/// Leadership transfer: the leader asks a follower to stand for election now.
struct TimeoutNow {};

/// One part of a checkpoint, for a follower that needs entries which have left the leader's log.
struct InstallSnapshot {
  Position position;
  std::uint64_t total_bytes;
  std::uint64_t offset;
  Bytes data;
};

struct InstallSnapshotReply {
  Position position;
  std::uint64_t offset;
};

/// Any broker asks any other for committed entries that it lacks. These three ignore epochs.
struct Fetch {
  std::uint64_t ticket;
  std::vector<Position> entries;
};

struct Fetched {
  std::uint64_t ticket;
  Position position;
  Bytes data;
};

struct FetchEnd {
  std::uint64_t ticket;
  bool has_none;
};

/// What `Fetch` is from level 2 on. Each `Fetched` that answers it is a block: see docs/storage.md.
struct FetchRanges {
  static constexpr Level since = Level::two;
  std::uint64_t ticket;
  Index applied;  // By the asker. A broker that is behind this may yet get the messages.
  std::vector<OffsetRange> ranges;
};

/// What a follower tells its leader of its readers, with each heartbeat and whenever it has news.
struct ReaderStatus {
  static constexpr Level since = Level::two;
  bool is_current;  // It can serve readers.
  bool has_readers;
  std::uint64_t subscriptions;
  std::uint64_t read_ticket;    // A new one asks for a `Commit` that names it: Raft's ReadIndex.
  std::uint64_t relayed_bytes;  // From the last `Relayed` that it has had.

  bool operator==(const ReaderStatus&) const = default;
};

/// Tells a follower that has readers of a commit, without waiting for the next entry or heartbeat.
struct Commit {
  static constexpr Level since = Level::two;
  Index commit;
  std::uint64_t read_ticket;  // `commit` covers all that was committed when this was asked for.
};

/// A batch of a relayed topic, for a follower's readers.
struct Relayed {
  static constexpr Level since = Level::two;
  Position after;  // It may be delivered once this entry is committed.
  OffsetRange range;
  std::string publisher;
  Timestamp relayed_at;
  Bytes batch;
  std::uint64_t relayed_bytes = 0;  // The cost of all that the sender has forwarded, with this.
};

struct PeerMessage {
  using Body = std::variant<PreVote, PreVoteReply, VoteRequest, VoteReply, Heartbeat, Probe, Append,
                            Ack, Mismatch, TimeoutNow, InstallSnapshot, InstallSnapshotReply, Fetch,
                            Fetched, FetchEnd, FetchRanges, ReaderStatus, Commit, Relayed>;
  Epoch epoch;  // The sender's.
  Body body;
};

/// Heartbeats and votes never queue behind entries.
Lane lane_of(const PeerMessage& message);

/// `level` is that of the cluster.
Frame encode(const PeerMessage& message, Level level = highest_level);
Result<PeerMessage> decode_peer_message(const Frame& frame);

}  // namespace tanist::wire
