#pragma once

#include "broker/replication/context.hpp"
#include "broker/replication/vote_floor.hpp"

namespace tanist::replication {

/// Copies the log of one epoch's leader, and notices when that leader is gone.
class Follower {
 public:
  /// `recovery` names this run of the process in acks, while the broker is recovering.
  Follower(Context& context, VoteFloor& vote_floor, std::uint64_t recovery)
      : context_(context), vote_floor_(vote_floor), recovery_(recovery) {}

  /// The leader, while it is heard.
  std::optional<BrokerId> leader() const { return trusts_someone() ? leader_ : std::nullopt; }

  /// The furthest that the leader has said the log is committed; 0 until it has.
  Index leader_commit() const { return leader_commit_; }

  /// While this holds, the broker neither stands for election nor helps another to.
  bool trusts_someone() const { return context_.now < trusted_until_; }

  /// Gives a candidate, or whoever may lead, one timeout to be heard from.
  void trust(BrokerId broker) { trust(broker, context_.config.leader_timeout); }
  void on_peer_lost(BrokerId peer);

  /// Another packet of a large frame has come.
  void on_bulk_heard(BrokerId peer);

  void on(BrokerId from, const wire::Heartbeat& heartbeat);
  void on(BrokerId from, const wire::Probe& probe);
  void on(BrokerId from, const wire::Append& append);
  void on(BrokerId from, const wire::InstallSnapshot& part);
  void on(BrokerId, const wire::Commit& commit) { learn_commit(commit.commit); }

  /// Sends one ack for everything that has happened since the last.
  void flush();

 private:
  struct Incoming {
    Position position;
    std::string bytes;
    bool is_complete;
  };

  void trust(BrokerId broker, Duration time);
  void renew_trust(BrokerId peer);
  bool has(Position position) const;
  bool has_forked(Position of_leader);
  void install_snapshot();
  bool fits(BrokerId from, const wire::Probe& probe);
  void learn_commit(Index commit);
  /// What an ack may vouch for: entries that are the leader's (Log Matching), and that a power cut
  /// cannot take back (Durability).
  Index synced() const { return std::min(matched_, context_.log.synced()); }

  Context& context_;
  VoteFloor& vote_floor_;
  std::uint64_t recovery_;
  std::optional<BrokerId> leader_;
  BrokerId trusted_{};
  Instant trusted_until_{};
  std::optional<Instant> heartbeat_at_;
  bool leader_is_isolated_ = false;
  Index matched_{};  // Up to here our log is known to equal the leader's.
  Index acked_{};
  Index leader_commit_{};
  std::uint64_t round_ = 0;
  bool owes_ack_ = false;
  std::optional<Incoming> incoming_;
};

}  // namespace tanist::replication
