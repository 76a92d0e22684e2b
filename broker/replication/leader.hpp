#pragma once

#include <map>
#include <set>

#include "broker/replication/membership.hpp"

namespace tanist::replication {

/// One epoch of leadership: replicates the log, and decides what is committed.
class Leader {
 public:
  /// Appends the entry that starts the epoch.
  explicit Leader(Context& context);

  Epoch epoch() const { return context_.epoch(); }
  Index commit() const { return context_.commit_index; }

  /// False while it hears no majority, and during a leadership transfer.
  bool takes_proposals() const { return !paused_ && !transfer_; }
  bool is_paused() const { return paused_; }

  /// It hears no majority, or gets no further with one. Followers may then replace it.
  bool is_isolated() const { return paused_ || stalled_; }
  Index propose(Bytes data);

  const wire::Configuration& configuration() const { return context_.configuration; }
  MembershipRules rules() const { return {context_, followers_, recent_commits_.front()}; }

  /// Appends a configuration that the rules have given, unless it is the one in force. The change
  /// is done once the entry that this returns is committed.
  Result<Index> reconfigure(wire::Configuration next);

  /// ReadIndex. Once `confirmed_round()` reaches the result, a majority has followed this leader at
  /// some moment after this call, so no later leader had committed anything by then.
  std::uint64_t request_read_index();
  std::uint64_t confirmed_round() const;

  /// Leadership transfer: stops taking proposals, lets the most complete follower catch up, and
  /// sends it TimeoutNow. If that one does not take over, the leader carries on.
  Result<> transfer_leadership();

  bool is_up(BrokerId peer) const {
    const auto found = followers_.find(peer);
    return found != followers_.end() && found->second.is_up();
  }

  /// As that follower last told it.
  const wire::Health& health_of(BrokerId peer) const { return followers_.at(peer).health(); }

  /// False only if this broker's disk is full, or a full one is needed for a majority.
  bool has_room() const;

  /// The oldest entry that a follower which is up has yet to be sent, less one.
  Index needed() const;

  /// Without what only the node knows: endpoints, versions and subscriptions.
  std::vector<wire::BrokerReport> report() const;

  void tick();
  void on(BrokerId from, const auto& answer) {
    if (const auto found = followers_.find(from); found != followers_.end())
      found->second.on(answer);
  }
  void on_peer_lost(BrokerId peer);
  void advance_commit();
  void flush();

 private:
  struct LeadershipTransfer {
    BrokerId transferee;
    Instant deadline;
    bool is_sent = false;
  };

  /// The highest value that a majority has reached.
  template <class T>
  T reached_by_majority(T own, T (Progress::*of_follower)() const) const;

  /// Only voters.
  std::size_t count_followers(const auto& test) const;

  /// This broker included.
  bool majority_of(const auto& test) const;
  Index last_configured() const { return std::max(epoch_start_, configuration().changed_at); }
  Index append(const wire::Configuration& configuration);
  void track_members();
  void promote_learner();
  bool has_stalled() const;

  const Progress* best_transferee() const;
  void check_fitness();
  void check_quorum();
  void check_progress();
  void report_followers();
  void watch_own_disk();
  void send_timeout_now();

  Context& context_;
  std::map<BrokerId, Progress> followers_;
  Index epoch_start_{};
  std::array<Index, 2> recent_commits_{};  // Sampled once a leader timeout; the older first.
  Instant next_sample_{};
  std::uint64_t round_ = 0;
  bool round_wanted_ = true;
  Instant next_heartbeat_{};
  bool paused_ = false;
  bool stalled_ = false;
  std::set<BrokerId> silent_;  // As last announced.
  Instant fit_at_;             // When there was last no reason for a transfer.
  Index synced_{};
  Instant synced_at_;           // When its own disk last got further, or had nothing to do.
  std::set<BrokerId> blocked_;  // As last announced.
  std::optional<LeadershipTransfer> transfer_;
};

}  // namespace tanist::replication
