#include "broker/node/janitor.hpp"

namespace tanist::node {
namespace {

constexpr Duration urgent_rest = 200ms;
constexpr Duration idle_rest = 2s;

/// Each scrub reads 256 KiB, so 1 GiB is verified in about seven minutes.
constexpr Duration scrub_interval = 100ms;
constexpr Duration inspection_interval = 20s;

}  // namespace

bool Janitor::tidying_is_due(Instant now, std::size_t retirable) const {
  if (!log_.archive().is_surveyed()) return true;
  const Duration rested = now - tidied_at_;
  if ((wished_ || log_.owes_compaction() || !log_.archive().suspects().empty()) &&
      rested >= urgent_rest)
    return true;

  if (log_.owes_checkpoint()) return rested >= idle_rest;

  std::uint64_t gain = state_.freed_bytes() -
                       std::min(freed_before_, state_.freed_bytes());  // A checkpoint resets it.
  for (const auto& segment : std::span(log_.catalog().segments()).first(retirable))
    gain += segment.bytes();
  if (gain <= 2 * checkpoint_bytes_ && log_.catalog().bytes() <= budget_.log()) return false;
  return gain >= budget_.segment() || (gain > 0 && rested >= idle_rest);
}

std::optional<storage::Chore> Janitor::next_chore(Instant now, Index needed) {
  if (!log_.can_begin_chore()) return std::nullopt;
  if (now - inspected_at_ >= inspection_interval) {
    inspected_at_ = now;
    return log_.begin_inspection();
  }
  const std::size_t retirable = log_.retirable_segments(state_.applied(), needed);
  // Every other turn at most, so that a flood of writes does not starve the readers.
  const bool due = tidying_is_due(now, retirable);
  if (!due || std::exchange(just_tidied_, false)) {
    const bool may_scrub = !due && now - scrubbed_at_ >= scrub_interval;
    if (may_scrub) scrubbed_at_ = now;
    if (auto chore = log_.take_chore(may_scrub); chore || !due) return chore;
  }

  storage::Checkpoint checkpoint = state_.snapshot();
  checkpoint_bytes_ = checkpoint.state.size();
  freed_before_ = state_.freed_bytes();
  tidied_at_ = now;
  wished_ = false;
  just_tidied_ = true;
  return log_.begin_tidying(std::move(checkpoint), state_.kept_entries(), retirable);
}

}  // namespace tanist::node
