#include "broker/storage/log.hpp"

#include <algorithm>

namespace tanist::storage {
namespace {

constexpr std::size_t max_wanted = 64;

std::size_t memory_of(const Entry& entry) { return entry.data.size() + 128; }

}  // namespace

Log::Log(LogConfig config, Ballot ballot, Catalog catalog)
    : config_(config),
      catalog_(std::move(catalog)),
      ballot_(ballot),
      synced_(last().index),
      handed_out_(synced_) {}

Index Log::append(Epoch epoch, Bytes data) {
  const std::size_t filled = catalog_.last_segment_bytes();
  const Entry& entry = tail_.emplace_back(Entry{{epoch, last().index + 1}, std::move(data)});
  catalog_.add(entry, filled == 0 || filled >= config_.segment_bytes);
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

  wanted_.clear();
  cold_.clear();
  cold_bytes_ = 0;
  if (reading_) reading_->outdated = true;
}

void Log::set_ballot(const Ballot& ballot) {
  ballot_changed_ = ballot_changed_ || ballot != ballot_;
  ballot_ = ballot;
}

std::optional<WriteJob> Log::take_write() {
  if (writing_ || (!ballot_changed_ && !must_cut_ && handed_out_ == last().index)) return {};
  WriteJob job;
  if (std::exchange(ballot_changed_, false)) job.ballot = ballot_;
  if (std::exchange(must_cut_, false)) {
    job.cut =
        Cut{handed_out_, handed_out_ == Index{0} ? Extent{} : catalog_.extent_of(handed_out_)};
  }
  while (handed_out_ < last().index) {
    handed_out_ = handed_out_ + 1;
    const Extent extent = catalog_.extent_of(handed_out_);
    if (job.runs.empty() || job.runs.back().segment != extent.segment) {
      job.runs.push_back({extent.segment, extent.start, {}});
    }
    job.runs.back().entries.push_back(in_tail(handed_out_));
  }
  writing_ = Writing{.has_ballot = job.ballot.has_value()};
  return job;
}

void Log::on_written() {
  CHECK(writing_);
  writing_.reset();
  while (synced_ < handed_out_) {
    synced_ = synced_ + 1;
    unsynced_bytes_ -= memory_of(in_tail(synced_));
  }
  for (; tail_bytes_ > config_.tail_cache_bytes && first_in_tail() <= synced_; tail_.pop_front()) {
    tail_bytes_ -= memory_of(tail_.front());
  }
}

const Entry* Log::fetch(Index index) {
  CHECK(index >= Index{1} && index <= last().index);
  if (index >= first_in_tail()) return &in_tail(index);
  if (const Entry* entry = find_cold(index)) return entry;
  if (wanted_.size() < max_wanted && std::ranges::find(wanted_, index) == wanted_.end()) {
    wanted_.push_back(index);
  }
  return nullptr;
}

const Entry* Log::find_cold(Index index) const {
  for (auto run = cold_.rbegin(); run != cold_.rend(); ++run) {
    const Index first = run->entries.front().position.index;
    if (index >= first && index - first < run->entries.size()) return &run->entries[index - first];
  }
  return nullptr;
}

std::optional<ReadJob> Log::take_read() {
  if (reading_) return std::nullopt;
  while (!wanted_.empty() && find_cold(wanted_.front()) != nullptr) wanted_.pop_front();
  if (wanted_.empty()) return std::nullopt;

  ReadJob job{wanted_.front(), catalog_.extent_of(wanted_.front())};
  wanted_.pop_front();
  for (Index next = job.first + 1; next < first_in_tail(); next = next + 1) {
    const Extent extent = catalog_.extent_of(next);
    if (extent.segment != job.extent.segment) break;
    if (extent.end - job.extent.start > config_.read_ahead_bytes) break;
    job.extent.end = extent.end;
  }
  reading_ = Reading{};
  return job;
}

Result<> Log::on_read(Result<std::vector<Entry>> entries) {
  CHECK(reading_);
  if (std::exchange(reading_, std::nullopt)->outdated) return {};
  TRY(entries);

  // Make room first: the new run must stay until its reader has seen it, however large it is.
  for (; cold_bytes_ > config_.cold_cache_bytes || cold_.size() >= max_wanted; cold_.pop_front()) {
    cold_bytes_ -= cold_.front().bytes;
  }
  ColdRun& run = cold_.emplace_back(ColdRun{std::move(*entries), 0});
  for (const Entry& entry : run.entries) run.bytes += memory_of(entry);
  cold_bytes_ += run.bytes;
  return {};
}

}  // namespace tanist::storage
