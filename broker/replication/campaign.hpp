#pragma once

#include <set>

#include "broker/replication/context.hpp"

namespace tanist::replication {

/// One try at becoming leader: read the epoch znode, poll the peers, take the next epoch by
/// compare-and-set, and collect votes. Two brokers that try at once meet at the compare-and-set, so
/// votes are seldom split.
class Campaign {
 public:
  /// A campaign that the leader asked for has no poll.
  Campaign(Context& context, bool invited);

  bool is_invited() const { return invited_; }
  bool is_asking_for_votes() const { return stage_ == Stage::voting; }
  bool has_won() const { return is_asking_for_votes() && has_majority(); }
  bool is_over() const { return stage_ == Stage::backing_off && context_.now >= deadline_; }

  /// The epoch that ZooKeeper has issued to this broker. Answer with `ask_for_votes`.
  std::optional<Epoch> issued_epoch() const;
  void ask_for_votes();

  void tick();
  void on(const EpochReply& reply);
  void on(BrokerId from, Epoch epoch, const wire::PollReply& reply);
  void on(BrokerId from, const wire::VoteReply& reply);

  /// A peer that we can beat has just lost the leader too, so there is no need to wait.
  void poll_again(BrokerId peer);

 private:
  enum class Stage { reading, polling, taking, issued, voting, backing_off };

  void enter(Stage stage);
  void canvass();
  void take_epoch();
  void back_off();
  bool has_majority() const { return supporters_.size() + 1 >= context_.majority(); }

  Context& context_;
  bool invited_;
  Stage stage_ = Stage::reading;
  Instant deadline_;
  Instant next_canvass_;
  std::uint64_t ticket_ = 0;  // New at each stage, so that late answers are ignored.
  Epoch highest_{};
  std::int32_t znode_version_ = 0;
  std::set<BrokerId> supporters_;
};

}  // namespace tanist::replication
