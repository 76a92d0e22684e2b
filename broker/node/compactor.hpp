#pragma once

#include "broker/history/store.hpp"
#include "broker/node/task.hpp"

namespace tanist::node {

/// Decides when a compaction would free enough to be worth its checkpoint, and plans it. Borrows
/// all that it is given. `state` at first is that of the checkpoint on disk.
class Compactor {
 public:
  Compactor(const storage::LogConfig& config, storage::Log& log, topics::State& state,
            history::Store& store)
      : config_(config), log_(log), state_(state), store_(store), saved_(state.applied()) {}

  void request() { is_requested_ = true; }

  /// Followers have yet to be sent the entries after `needed`.
  bool is_due(Instant now, Index needed) const;
  Task begin(Instant now, Index needed);
  storage::Warning on_compacted(storage::Compacted compacted);
  storage::Warning on_compacted(history::Compacted compacted);

  /// A leader's checkpoint has replaced the state and the log.
  void on_installed();

  /// The clients are coming back, which is no time for a stall.
  void on_new_epoch(Instant now) { elected_at_ = now; }

  /// The checkpoint file is bad or absent. Returns whether there should be one.
  bool on_checkpoint_lost();

 private:
  std::uint64_t newly_freed_bytes() const;
  bool may_rest(Instant now) const;
  std::span<const storage::Catalog::Segment> retirable_segments(Index needed) const;
  void on_retired(storage::Retired retired);

  const storage::LogConfig& config_;
  storage::DiskBudget budget_ = config_.budget;
  storage::Log& log_;
  topics::State& state_;
  history::Store& store_;
  Index saved_;                   // The checkpoint on disk,
  Index saving_{};                // and the one of the compaction under way.
  bool owes_checkpoint_ = false;  // The disk was too full for the last one, or has damaged it.
  bool is_unfinished_ = false;
  bool is_requested_ = false;
  bool indexes_old_log_ = false;
  Instant elected_at_{};
  Instant compacted_at_{};
  std::uint64_t freed_before_ = 0;
  std::size_t checkpoint_bytes_ = 0;
};

}  // namespace tanist::node
