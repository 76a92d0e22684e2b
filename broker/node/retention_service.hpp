#pragma once

#include "broker/history/review_schedule.hpp"
#include "broker/node/config.hpp"
#include "broker/node/relay_offsets.hpp"
#include "broker/node/stats.hpp"

namespace tanist::node {

/// Decides what topics keep: it sets their limits, deletes them, proposes the trims that their
/// limits and the disk budget call for, and refuses the batches that no trim may make room for.
/// Borrows all that it is given.
class RetentionService {
 public:
  RetentionService(const Config& config, history::Store& store, Proposer& proposer,
                   RelayOffsets& relay_offsets, Counts& counts, std::vector<std::string>& warnings)
      : limits_(config.limits),
        store_(store),
        proposer_(proposer),
        relay_offsets_(relay_offsets),
        counts_(counts),
        warnings_(warnings),
        planner_(store, proposer.pending(), limits_, config.log.budget.history()),
        room_{planner_.budget()} {}

  Result<> set_retention(const Rights& rights, const wire::AskSetRetention& request);
  Result<> delete_topic(const Rights& rights, const wire::AskDelete& request);

  /// An error is the cause to give the publisher. Otherwise the batch is to be proposed next.
  Result<> admit(const topics::StoreBatch& batch);

  void on_change(const std::string& topic, Instant now) { schedule_.review_by(topic, now); }

  /// Takes one slice.
  void trim_if_due(Instant now, const topics::Ages& ages, wire::Timestamp wall_time);
  bool has_work() const { return is_in_round_ || is_waiting_; }
  const history::Room& room() const { return room_; }

 private:
  Result<> check_hold(const topics::StoreBatch& batch, const topics::Hold& hold,
                      const wire::Retention& limits);
  Result<> promise_room(const topics::StoreBatch& batch, bool displaces_its_own);
  bool is_over_budget() const;
  void review_slice(Instant now, const topics::Ages& ages, wire::Timestamp wall_time);
  void cut_for_room(Instant now, const topics::Ages& ages, wire::Timestamp wall_time);
  void propose(const std::vector<topics::Trim>& trims);
  void note_cuts(Instant now, const std::vector<topics::Trim>& trims);

  const topics::Limits& limits_;
  history::Store& store_;
  const topics::State& state_ = store_.state();
  Proposer& proposer_;
  RelayOffsets& relay_offsets_;
  Counts& counts_;
  std::vector<std::string>& warnings_;
  history::TrimPlanner planner_;

  history::Room room_;  // As of the last plan, with what has been promised since.
  history::ReviewSchedule schedule_{state_};
  std::optional<std::pair<std::uint64_t, Level>>
      swept_for_;  // The metadata's limits, and the level.

  // A round reviews, in slices, all the topics that were due at its start.
  Instant round_at_{};
  Instant next_round_{};
  bool is_in_round_ = false;
  bool is_waiting_ = false;
  Instant next_cut_{};
  Index last_trim_{};
  bool is_refusing_ = false;

  std::uint64_t unlogged_cuts_ = 0;
  std::string last_cut_topic_;
  Instant next_cut_line_{};
};

}  // namespace tanist::node
