#pragma once

#include <set>

#include "broker/replication/context.hpp"

namespace tanist::replication {

/// Lets a broker with a lost tail vote safely. Leader Completeness holds because every majority
/// has a voter that holds a committed entry and refuses candidates which lack it. This broker may
/// have been that voter, and no longer holds the entry. So it first learns a floor, a position that
/// is at or after every entry which its forgotten acks can have committed, and refuses candidates
/// below that. Once its own log has reached the floor, it is an ordinary voter again.
///
/// It learns a floor from a leader's entry or, after a power cut on all brokers, by a poll of every
/// other voter: only a minority loses data, so one of them still has whatever was committed.
class VoteFloor {
 public:
  explicit VoteFloor(Context& context) : context_(context) {}

  bool is_unknown() const { return context_.log.ballot().lost_tail && !floor_; }
  bool admits(Position candidate) const;

  /// An entry from the leader has been accepted.
  void on_accepted(const wire::Append& append);

  /// The leader has committed `barrier`, which it appended after it heard of this broker's return.
  void on_admitted(Index barrier) { lower_to({context_.epoch(), barrier}); }

  /// A peer stands for election, so its log is worth asking about.
  void on_candidate(Position last) { newest_candidate_ = std::max(newest_candidate_, last); }

  /// Call it while no leader is heard.
  void poll();
  void on(BrokerId from, const wire::PreVoteReply& reply);

  /// Clears the ballot's `lost_tail`, once that is safe.
  void restore_vote();

 private:
  /// Asks each peer whether its log is at most `position`.
  struct Poll {
    Position position;
    std::uint64_t round;
    bool is_second;
    Instant report_at;
    std::set<BrokerId> agreed{};
  };

  void begin_poll(Position position, bool is_second);
  std::vector<BrokerId> awaited() const;
  void end_round();
  void report_wait();
  void lower_to(Position floor);

  Context& context_;
  std::optional<Position> floor_;
  Position newest_candidate_;
  std::optional<Poll> poll_;
  Instant next_poll_{};
};

}  // namespace tanist::replication
