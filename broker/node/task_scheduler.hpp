#pragma once

#include "broker/node/compactor.hpp"

namespace tanist::node {

/// Chooses the next background task of the disk, one at a time. An inspection of the small files
/// comes first. Then compactions take turns with the repairs and reads that somebody waits for, and
/// an idle disk is scrubbed now and then. Borrows both arguments.
class TaskScheduler {
 public:
  TaskScheduler(storage::Log& log, Compactor& compactor) : log_(log), compactor_(compactor) {}

  /// Followers have yet to be sent the entries after `needed`.
  std::optional<storage::Task> next(Instant now, Index needed);
  Result<storage::Warning> on_done(Result<storage::TaskResult> outcome);

 private:
  std::optional<storage::Task> choose(Instant now, Index needed);
  storage::Warning on_inspected(storage::Inspected inspected);

  storage::Log& log_;
  Compactor& compactor_;
  Instant scrubbed_at_{};
  Instant inspected_at_{};
  bool just_compacted_ = false;
};

}  // namespace tanist::node
