#include "broker/storage/log.hpp"

#include <algorithm>

namespace tanist::storage {

Log::Log(LogConfig config, Ballot ballot, Catalog catalog, Index checkpoint)
    : config_(config),
      catalog_(std::move(catalog)),
      ballot_(ballot),
      synced_(last().index),
      handed_out_(synced_),
      cold_(config.cold_cache_bytes),
      saved_checkpoint_(checkpoint) {}

Index Log::append(Epoch epoch, Bytes data) {
  const auto& segments = catalog_.segments();
  const Entry& entry = tail_.emplace_back(Entry{{epoch, last().index + 1}, std::move(data)});
  catalog_.add(entry, segments.empty() || segments.back().bytes() >= config_.budget.segment());
  tail_bytes_ += memory_of(entry);
  unsynced_bytes_ += memory_of(entry);
  return last().index;
}

void Log::cut_after(Index kept) {
  for (; !tail_.empty() && tail_.back().position.index > kept; tail_.pop_back()) {
    tail_bytes_ -= memory_of(tail_.back());
    if (tail_.back().position.index > synced_) unsynced_bytes_ -= memory_of(tail_.back());
  }
  catalog_.cut_after(kept);
  must_cut_ = must_cut_ || kept < handed_out_;
  handed_out_ = std::min(handed_out_, kept);
  synced_ = std::min(synced_, kept);
  cold_.clear();
  if (chore_ == ChoreKind::read) chore_ = ChoreKind::outdated_read;
}

void Log::install(Checkpoint checkpoint) {
  CHECK(can_install());
  *this = Log(config_, ballot_, Catalog(checkpoint.position), checkpoint.position.index);
  to_install_ = std::move(checkpoint);
  installing_ = true;
}

void Log::set_ballot(const Ballot& ballot) {
  ballot_changed_ = ballot_changed_ || ballot != ballot_;
  ballot_ = ballot;
}

bool Log::has_changes() const {
  return ballot_changed_ || to_install_ || must_cut_ || handed_out_ < last().index;
}

std::optional<WriteJob> Log::take_write() {
  if (writing_ || !has_changes()) return std::nullopt;
  // Writes that outrun the tidying would outgrow the budget.
  if (chore_ == ChoreKind::tidy && !ballot_changed_ &&
      catalog_.bytes() > 2 * config_.budget.log()) {
    return std::nullopt;
  }
  WriteJob job{.install = std::exchange(to_install_, std::nullopt)};
  if (std::exchange(ballot_changed_, false)) job.ballot = ballot_;
  if (std::exchange(must_cut_, false)) job.cut = storage::cut_after(catalog_, handed_out_);
  for (; handed_out_ < last().index; handed_out_ = handed_out_ + 1) {
    const Extent extent = catalog_.extent_of(handed_out_ + 1);
    if (job.runs.empty() || job.runs.back().segment != extent.segment) {
      job.runs.push_back({catalog_.position_at(handed_out_), extent.segment, extent.start, {}});
    }
    job.runs.back().entries.push_back(in_tail(handed_out_ + 1));
  }
  if (job.cut) padded_ = {};
  if (!job.runs.empty()) pad(job.runs.back());
  writing_ = true;
  writing_ballot_ = job.ballot.has_value();
  return job;
}

/// A sync is quicker if the file has not grown, so small writes go over zeros written beforehand.
/// Those never reach past where the segment is full, so only the last one ends in any.
void Log::pad(Run& last_run) {
  const std::size_t end = catalog_.segments().back().bytes();
  constexpr std::size_t largest_small_write = 4_KiB;
  if (end - last_run.start > largest_small_write || std::pair(last_run.segment, end) <= padded_)
    return;
  padded_ = {last_run.segment,
             std::max(end, std::min(end + config_.padding_bytes, config_.budget.segment()))};
  last_run.padding_bytes = padded_.second - end;
}

void Log::on_written() {
  CHECK(writing_);
  writing_ = writing_ballot_ = installing_ = false;
  while (synced_ < handed_out_) {
    synced_ = synced_ + 1;
    unsynced_bytes_ -= memory_of(in_tail(synced_));
  }
  for (; tail_bytes_ > config_.tail_cache_bytes && first_in_tail() <= synced_; tail_.pop_front()) {
    tail_bytes_ -= memory_of(tail_.front());
  }
}

bool Log::holds(Position position) const {
  return position.index > catalog_.base().index ? catalog_.holds(position)
                                                : archive_.holds(position);
}

const Entry* Log::fetch(Index index, Reader reader) {
  CHECK(index >= Index{1} && index <= last().index);
  if (index >= first_in_tail()) return &in_tail(index);
  const Entry* entry = cold_.find(index);
  if (entry == nullptr) cold_.want(index, reader);
  return entry;
}

std::optional<Stretch> Log::stretch_from(Index index, Index end) const {
  if (index <= catalog_.base().index) return archive_.stretch_from(index, config_.read_ahead_bytes);
  if (index >= end) return std::nullopt;
  const Extent first = catalog_.extent_of(index);
  Stretch stretch{segment_file(first.segment), {}};
  for (; index < end; index = index + 1) {
    const Extent extent = catalog_.extent_of(index);
    const bool fits =
        extent.segment == first.segment && extent.end - first.start <= config_.read_ahead_bytes;
    if (!fits && !stretch.slots.empty()) break;
    stretch.slots.push_back({catalog_.position_at(index), static_cast<std::uint32_t>(extent.start),
                             static_cast<std::uint32_t>(extent.end - extent.start)});
  }
  return stretch;
}

std::optional<ReadJob> Log::next_read(bool may_scrub) {
  while (const std::optional<Index> index = cold_.take_wanted()) {
    if (auto stretch = stretch_from(*index, first_in_tail()))
      return ReadJob{std::move(*stretch), false};
  }
  if (!may_scrub) return std::nullopt;

  // The log, then the packs, and round again.
  std::optional<Stretch> stretch;
  if (next_scrubbed_) {
    stretch = stretch_from(std::max(*next_scrubbed_, catalog_.base().index + 1), synced_ + 1);
    next_scrubbed_ =
        stretch ? std::optional(stretch->slots.back().position.index + 1) : std::nullopt;
  } else {
    stretch = archive_.next_to_scrub(config_.read_ahead_bytes);
    if (!stretch) next_scrubbed_ = Index{0};
  }
  if (!stretch) return std::nullopt;
  return ReadJob{std::move(*stretch), true};
}

std::optional<Chore> Log::take_chore(bool may_scrub) {
  CHECK(can_begin_chore());
  if (mending_) {
    chore_ = ChoreKind::mend;
    return *std::exchange(mending_, std::nullopt);
  }
  std::optional<ReadJob> read = next_read(may_scrub);
  if (!read) return std::nullopt;
  chore_ = ChoreKind::read;
  return std::move(*read);
}

std::size_t Log::retirable_segments(Index applied, Index needed) const {
  const auto& segments = catalog_.segments();
  std::size_t bytes = catalog_.bytes();
  std::size_t count = 0;
  // Its successor must have begun with a committed entry, so that no cut can reach back into it.
  for (; count + 1 < segments.size() && segments[count + 1].first <= std::min(applied, synced_);
       ++count) {
    const bool useful = count + 2 == segments.size() || segments[count + 1].first > needed + 1;
    if (useful && bytes <= config_.budget.log()) break;
    bytes -= segments[count].bytes();
  }
  return count;
}

TidyJob Log::begin_tidying(Checkpoint checkpoint, std::vector<Position> live,
                           std::size_t segments) {
  CHECK(can_begin_chore());
  chore_ = ChoreKind::tidy;
  saving_checkpoint_ = checkpoint.position.index;
  TidyJob job{.checkpoint = std::move(checkpoint),
              .is_saved = saving_checkpoint_ == saved_checkpoint_ && !owes_checkpoint_,
              .live = std::move(live),
              .base = catalog_.base().index,
              .suspects = archive_.suspects(),
              .pack_bytes = config_.budget.segment(),
              .target_bytes = config_.budget.packs()};
  for (const Catalog::Segment& segment : std::span(catalog_.segments()).first(segments)) {
    job.retiring.push_back({segment.first, catalog_.slots_of(segment)});
  }
  return job;
}

InspectJob Log::begin_inspection() {
  CHECK(can_begin_chore());
  chore_ = ChoreKind::inspect;
  return {};
}

Result<std::optional<std::string>> Log::on_chore_done(Result<ChoreDone> outcome) {
  CHECK(chore_);
  if (std::exchange(chore_, std::nullopt) == ChoreKind::outdated_read) return {std::nullopt};
  TRY(outcome);
  ChoreDone& done = *outcome;
  if (auto* read = std::get_if<WasRead>(&done)) return on_read(std::move(*read));
  if (auto* mended = std::get_if<Mended>(&done)) {
    archive_.add(std::move(mended->pack));
    archive_.return_holes(mended->still_missing);
    return {std::nullopt};
  }
  if (const auto* inspected = std::get_if<Inspected>(&done)) return on_inspected(*inspected);
  on_tidied(std::get<Tidied>(std::move(done)));
  return {std::nullopt};
}

void Log::on_tidied(Tidied tidied) {
  owes_checkpoint_ = !tidied.is_saved;
  if (tidied.is_saved) saved_checkpoint_ = saving_checkpoint_;
  catalog_.drop_through(tidied.base);
  archive_.adopt(std::move(tidied.packs), tidied.holes);
  owes_compaction_ = tidied.is_unfinished;
}

std::optional<std::string> Log::on_inspected(Inspected inspected) {
  // Memory still has all that either file should hold.
  const bool checkpoint = !inspected.checkpoint_is_good && saved_checkpoint_ != Index{0};
  owes_checkpoint_ = owes_checkpoint_ || checkpoint;
  ballot_changed_ = ballot_changed_ || !inspected.ballot_is_good;
  if (inspected.ballot_is_good && !checkpoint) return std::nullopt;
  return fmt::format("the {} is damaged or missing; writing it again",
                     checkpoint ? "checkpoint" : "ballot");
}

Result<std::optional<std::string>> Log::on_read(WasRead read) {
  const Stretch& stretch = read.job.stretch;
  const std::size_t good = read.entries.size();
  if (!read.job.is_scrub && good > 0) cold_.add(std::move(read.entries));
  if (good == stretch.slots.size()) return {std::nullopt};

  const Index damaged = stretch.slots[good].position.index;
  const std::string what =
      fmt::format("entry {} in {} is damaged or missing", damaged, stretch.file);
  if (damaged > catalog_.base().index) return Error{Errc::corrupt, what};
  archive_.on_damage(stretch.file, damaged);
  return {what + "; fetching it from another broker"};
}

}  // namespace tanist::storage
