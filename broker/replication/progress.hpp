#pragma once

#include <array>
#include <deque>

#include "broker/replication/context.hpp"

namespace tanist::replication {

/// The leader's view of one follower, and the stream of entries to it.
class Progress {
 public:
  Progress(Context& context, BrokerId peer);

  BrokerId peer() const { return peer_; }
  Index synced() const { return synced_; }
  std::uint64_t round() const { return round_; }  // Of the last heartbeat that it has answered.
  bool is_voter() const { return context_.is_voter(peer_); }
  bool is_recovering() const { return admission_.recovery != 0; }

  /// Has answered within the timeout, and its connection has not closed since.
  bool is_up() const { return connected_ && !is_silent(); }
  bool is_silent() const { return silence() >= adaptive_timeout_.timeout(context_.now); }
  Duration silence() const { return context_.now - heard_at_; }

  /// Its acks arrive, but for too long they have shown no more of what the lane carries.
  bool is_blocked(wire::Lane lane) const;

  const wire::Health& health() const { return health_; }

  /// The leader's log should go back as far as this.
  Index needed() const { return snapshot_ ? snapshot_->checkpoint.position.index : sent_; }

  /// Whether its acks count towards a majority. A recovering broker may have forgotten a vote for a
  /// later leader, and its acks would let this one commit behind that one's back (Leader
  /// Completeness). A declared survivor has nobody else.
  bool counts() const { return is_voter() && (!is_recovering() || context_.survivor()); }
  Index counted_index() const { return counts() ? synced_ : Index{0}; }
  std::uint64_t counted_round() const { return counts() ? round_ : 0; }

  void on(const wire::Ack& ack);
  void on(const wire::Mismatch& mismatch);
  void on(const wire::InstallSnapshotReply& wanted);
  void on_lost() { connected_ = false; }

  void send_heartbeat(std::uint64_t round, bool isolated);
  void probe_if_stuck();
  void watch_lanes();
  void send_entries();

 private:
  struct Unacked {
    Index index;
    std::size_t bytes;
  };

  /// A checkpoint goes one part at a time.
  struct SnapshotTransfer {
    storage::Checkpoint checkpoint;
    std::size_t offset = 0;   // Of the part that is under way.
    std::size_t reached = 0;  // What the follower last said that it has.
    Instant sent_at{};
  };

  struct LaneWatch {
    Instant moved_at;
    Instant dialed_at;
  };

  LaneWatch& watch_of(wire::Lane lane) { return lanes_.at(raw(lane)); }
  Duration timeout_of(wire::Lane lane) const;
  void note_movement(const wire::Ack& ack);
  /// A learner gets only committed entries. With others its log could be the newest, and it would
  /// refuse a candidate that takes it for a voter, while it does not stand itself.
  Index last_to_send() const {
    return is_voter() ? context_.log.last().index : context_.commit_index;
  }
  bool is_behind_log() const { return sent_ < context_.log.catalog().base().index; }
  void send_snapshot_part();
  wire::Probe probe() const { return {attempt_, context_.log.catalog().position_at(sent_)}; }

  Context& context_;
  BrokerId peer_;
  Index sent_;
  Index synced_{};
  Index synced_at_last_probe_{};
  std::uint64_t attempt_ = 0;  // Rises at each rewind, so that one loss causes one rewind.
  std::uint64_t round_ = 0;
  std::deque<Unacked> unacked_;
  std::size_t unacked_bytes_ = 0;
  Instant heard_at_;
  std::array<LaneWatch, 2> lanes_;
  std::size_t repeated_acks_ = 0;  // Since `synced_` last rose.
  AdaptiveTimeout adaptive_timeout_ = context_.adaptive_timeout;
  bool connected_ = false;
  wire::Admission admission_{};
  wire::Health health_;
  std::optional<SnapshotTransfer> snapshot_;
};

}  // namespace tanist::replication
