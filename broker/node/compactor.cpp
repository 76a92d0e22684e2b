#include "broker/node/compactor.hpp"

namespace tanist::node {
namespace {

constexpr Duration urgent_rest = 200ms;
constexpr Duration idle_rest = 2s;

/// A checkpoint stalls the loop for a few microseconds a topic, which this keeps to about 1% of the
/// time.
constexpr Duration rest_per_topic = 300us;
constexpr std::size_t many_topics = 10'000;

/// The log takes memory for each entry, so it holds no more than this many segments' worth.
constexpr std::size_t max_full_segments = 8;

/// An entry is worth so many bytes of checkpoint to be rid of.
constexpr std::size_t entry_gain_bytes = 256;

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
    const std::size_t entries = log_.last().index - segments[count].first;
    if (useful && bytes <= budget_.log() && entries <= max_full_segments * config_.segment_entries)
      break;
    bytes -= segments[count].bytes();
  }
  return std::span(segments).first(count);
}

/// Installing a checkpoint resets the state's count.
std::uint64_t Compactor::newly_freed_bytes() const {
  return state_.freed_bytes() - std::min(freed_before_, state_.freed_bytes());
}

bool Compactor::may_rest(Instant now) const {
  const std::size_t topics = state_.histories().size();
  const Instant since = std::max(compacted_at_, elected_at_);
  return topics > many_topics &&
         now - since < static_cast<Duration::rep>(topics) * rest_per_topic &&
         log_.catalog().bytes() <= budget_.log() &&
         log_.last().index - log_.catalog().base().index <=
             2 * max_full_segments * config_.segment_entries &&
         newly_freed_bytes() < budget_.segment();
}

bool Compactor::is_due(Instant now, Index needed) const {
  // While the state has yet to reach the folder's level, it would misjudge the packs.
  if (log_.ballot().level > state_.level()) return false;
  const bool is_indexed = state_.level() > Level::one;
  if (is_indexed ? !store_.table().is_loaded() : !log_.archive().is_loaded()) return true;
  const Duration rested = now - compacted_at_;
  const bool has_suspects =
      is_indexed ? !store_.table().is_complete() : !log_.archive().suspects().empty();
  if (!is_requested_ && !has_suspects && !owes_checkpoint_ && may_rest(now)) return false;
  const bool is_urgent = is_requested_ || is_unfinished_ || has_suspects;
  if (is_urgent && rested >= urgent_rest) return true;
  if (owes_checkpoint_) return rested >= idle_rest;

  std::uint64_t gain = newly_freed_bytes();
  std::size_t entries = 0;
  for (const auto& segment : retirable_segments(needed)) {
    gain += segment.bytes();
    entries += segment.record_ends.size();
  }
  if (is_indexed &&
      entries >= std::max(config_.segment_entries, checkpoint_bytes_ / entry_gain_bytes))
    return true;
  if (gain <= 2 * checkpoint_bytes_ && log_.catalog().bytes() <= budget_.log()) return false;
  return gain >= budget_.segment() || (gain > 0 && rested >= idle_rest);
}

Task Compactor::begin(Instant now, Index needed) {
  saving_ = state_.applied();
  storage::Retirement retirement{state_.snapshot(), saving_ == saved_ && !owes_checkpoint_,
                                 log_.catalog().base().index};
  for (const auto& segment : retirable_segments(needed))
    retirement.segments.push_back({segment.first, log_.catalog().slots_of(segment)});
  checkpoint_bytes_ = retirement.checkpoint.state.size();
  freed_before_ = state_.freed_bytes();
  compacted_at_ = now;
  is_requested_ = false;
  if (state_.level() == Level::one) {
    return storage::CompactionJob{std::move(retirement), state_.listed_entries(),
                                  log_.archive().suspects(), budget_.segment(), budget_.packs()};
  }
  const Index base = retirement.segments.empty()
                         ? retirement.base
                         : retirement.segments.back().slots.back().position.index;
  return history::CompactionJob{std::move(retirement),
                                history::Kept(state_, base),
                                store_.table().contents().suspects,
                                {budget_.segment()},
                                budget_.packs()};
}

void Compactor::on_retired(storage::Retired retired) {
  owes_checkpoint_ = !retired.is_saved;
  if (retired.is_saved) saved_ = saving_;
  log_.drop_through(retired.base);
}

storage::Warning Compactor::on_compacted(storage::Compacted compacted) {
  on_retired(compacted.retired);
  is_unfinished_ = compacted.is_unfinished;
  log_.archive().adopt(std::move(compacted.packs), compacted.missing);
  return std::nullopt;
}

storage::Warning Compactor::on_compacted(history::Compacted compacted) {
  on_retired(compacted.retired);
  is_unfinished_ = compacted.is_unfinished;
  // The log that a checkpoint has replaced becomes packs, which never had an index.
  if (indexes_old_log_) compacted.contents.rebuilds = 0;
  indexes_old_log_ = indexes_old_log_ && !compacted.contents.is_complete;
  const std::size_t rebuilds = compacted.contents.rebuilds;
  log_.archive().retire();
  state_.unlist_through(compacted.retired.base);
  store_.on_compacted(std::move(compacted.contents));
  if (rebuilds == 0) return std::nullopt;
  return fmt::format("rebuilt the missing or damaged index of {} pack(s)", rebuilds);
}

void Compactor::on_installed() {
  store_.on_installed();
  indexes_old_log_ = true;
  saved_ = state_.applied();
  owes_checkpoint_ = is_unfinished_ = false;
}

bool Compactor::on_checkpoint_lost() {
  if (saved_ != Index{0}) owes_checkpoint_ = true;
  return saved_ != Index{0};
}

}  // namespace tanist::node
