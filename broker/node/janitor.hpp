#pragma once

#include "broker/storage/log.hpp"
#include "broker/topics/state.hpp"

namespace tanist::node {

/// Chooses the next disk chore: a tidying when it would free enough to be worth its checkpoint,
/// else what the log is waiting for, else now and then a scrub. Borrows `log` and `state`.
class Janitor {
 public:
  Janitor(storage::DiskBudget budget, storage::Log& log, const topics::State& state)
      : budget_(budget), log_(log), state_(state) {}

  void wish_to_tidy() { wished_ = true; }

  /// Followers have yet to be sent the entries after `needed`.
  std::optional<storage::Chore> next_chore(Instant now, Index needed);

 private:
  bool tidying_is_due(Instant now, std::size_t retirable) const;

  storage::DiskBudget budget_;
  storage::Log& log_;
  const topics::State& state_;
  bool wished_ = false;
  Instant tidied_at_{};
  Instant scrubbed_at_{};
  Instant inspected_at_{};
  std::uint64_t freed_before_ = 0;
  std::size_t checkpoint_bytes_ = 0;
  bool just_tidied_ = false;
};

}  // namespace tanist::node
