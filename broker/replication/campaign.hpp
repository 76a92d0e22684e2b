#pragma once

#include <set>

#include "broker/replication/context.hpp"

namespace tanist::replication {

/// One try at becoming leader, as Raft's candidate: read the epoch znode, hold a pre-vote, take the
/// next epoch by compare-and-set, and collect votes. Two brokers that try at once meet at the
/// compare-and-set, so votes are seldom split. ZooKeeper only suggests the number: Election Safety
/// rests on the votes alone.
class Campaign {
 public:
  /// A leadership transfer has no pre-vote, since the voters still hear the old leader.
  Campaign(Context& context, bool is_transfer);

  bool is_transfer() const { return is_transfer_; }
  bool is_asking_for_votes() const { return stage_ == Stage::voting; }
  bool has_won() const { return is_asking_for_votes() && has_majority(); }
  bool is_over() const { return stage_ == Stage::backing_off && context_.now >= deadline_; }

  /// The epoch that ZooKeeper has issued to this broker. Answer with `ask_for_votes`.
  std::optional<Epoch> issued_epoch() const;
  void ask_for_votes();

  void tick();
  void on(const EpochReply& reply);
  void on(BrokerId from, Epoch epoch, const wire::PreVoteReply& reply);
  void on(BrokerId from, const wire::VoteReply& reply);

  /// A peer that we can beat has just lost the leader too, so there is no need to wait.
  void repeat_pre_vote(BrokerId peer);

 private:
  enum class Stage { reading, pre_voting, taking, issued, voting, backing_off };

  void enter(Stage stage);
  void send_requests();
  void take_epoch();
  void back_off();
  bool has_majority() const;

  Context& context_;
  bool is_transfer_;
  Stage stage_ = Stage::reading;
  Instant deadline_;
  Instant next_resend_;
  std::uint64_t ticket_ = 0;  // New at each stage, so that late answers are ignored.
  Epoch highest_{};
  std::int32_t znode_version_ = 0;
  std::set<BrokerId> supporters_;
};

}  // namespace tanist::replication
