#include "broker/node/compactor.hpp"

namespace tanist::node {
namespace {

constexpr Duration urgent_rest = 200ms;
constexpr Duration idle_rest = 2s;

}  // namespace

/// The last applied segment stays in the log, for followers that are a little behind, and so do any
/// after `needed` while there is room.
std::span<const storage::Catalog::Segment> Compactor::retirable_segments(Index needed) const {
  const auto& segments = log_.catalog().segments();
  const Index settled = std::min(state_.applied(), log_.synced());
  std::size_t bytes = log_.catalog().bytes();
  std::size_t count = 0;
  // Its successor must have begun with a committed entry, so that no cut can reach back into it.
  for (; count + 1 < segments.size() && segments[count + 1].first <= settled; ++count) {
    const bool useful = count + 2 == segments.size() || segments[count + 1].first > needed + 1;
    if (useful && bytes <= budget_.log()) break;
    bytes -= segments[count].bytes();
  }
  return std::span(segments).first(count);
}

bool Compactor::is_due(Instant now, Index needed) const {
  if (!log_.archive().is_loaded()) return true;
  const Duration rested = now - compacted_at_;
  const bool is_urgent = is_requested_ || is_unfinished_ || !log_.archive().suspects().empty();
  if (is_urgent && rested >= urgent_rest) return true;
  if (owes_checkpoint_) return rested >= idle_rest;

  // Installing a checkpoint resets the count of freed bytes.
  std::uint64_t gain = state_.freed_bytes() - std::min(freed_before_, state_.freed_bytes());
  for (const auto& segment : retirable_segments(needed)) gain += segment.bytes();
  if (gain <= 2 * checkpoint_bytes_ && log_.catalog().bytes() <= budget_.log()) return false;
  return gain >= budget_.segment() || (gain > 0 && rested >= idle_rest);
}

storage::CompactionJob Compactor::begin(Instant now, Index needed) {
  saving_ = state_.applied();
  storage::CompactionJob job{.checkpoint = state_.snapshot(),
                             .is_saved = saving_ == saved_ && !owes_checkpoint_,
                             .live = state_.kept_entries(),
                             .base = log_.catalog().base().index,
                             .suspects = log_.archive().suspects(),
                             .pack_bytes = budget_.segment(),
                             .target_bytes = budget_.packs()};
  for (const auto& segment : retirable_segments(needed))
    job.retiring.push_back({segment.first, log_.catalog().slots_of(segment)});
  checkpoint_bytes_ = job.checkpoint.state.size();
  freed_before_ = state_.freed_bytes();
  compacted_at_ = now;
  is_requested_ = false;
  return job;
}

void Compactor::on_compacted(storage::Compacted compacted) {
  owes_checkpoint_ = !compacted.is_saved;
  if (compacted.is_saved) saved_ = saving_;
  is_unfinished_ = compacted.is_unfinished;
  log_.drop_through(compacted.base);
  log_.archive().adopt(std::move(compacted.packs), compacted.missing);
}

void Compactor::on_installed() {
  saved_ = state_.applied();
  owes_checkpoint_ = is_unfinished_ = false;
}

bool Compactor::on_checkpoint_lost() {
  if (saved_ != Index{0}) owes_checkpoint_ = true;
  return saved_ != Index{0};
}

}  // namespace tanist::node
