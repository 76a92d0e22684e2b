#include "broker/history/store.hpp"

#include <algorithm>

namespace tanist::history {
namespace {

/// The row of `block` that has `offset`. The index was made from this very block.
const Row& seek(BlockReader& block, Offset offset) {
  const Row* row = block.next();
  while (row != nullptr && row->end() <= offset) row = block.next();
  CHECK(row != nullptr && row->first <= offset);
  return *row;
}

}  // namespace

void Store::on_installed() {
  table_ = new_table();
  lost_.clear();
}

void Store::on_compacted(Contents contents) {
  may_have_missing_ = contents.may_have_holes || !contents.is_complete;
  table_.adopt(std::move(contents));
  if (!lost_.empty()) review_lost();
  find_missing(1);
}

/// Forgets those that have been trimmed, or found after all.
void Store::review_lost() {
  std::map<Generation, Offset> firsts;
  for (const auto& [topic, history] : state_.histories())
    firsts.emplace(generation_of(topic), history.span().first);
  std::erase_if(lost_, [&](const auto& range) {
    const auto [generation, end] = range.first;
    return !firsts.contains(generation) || end <= firsts.at(generation) ||
           !table_.runs_of(generation, {range.second, end}).empty();
  });
}

std::size_t Store::read_ahead_among(std::size_t topics) const {
  return std::min(config_.read_ahead_bytes, config_.index_cache_bytes / 4 / topics);
}

/// Gives the first. Where the log is mostly of other topics, reading ahead in it would be in vain,
/// so the next few are asked for one by one.
const storage::Entry* Store::fetch_listed(std::span<const topics::Batch> batches,
                                          std::size_t topics, storage::Reader reader) {
  constexpr std::size_t few = 16;
  const std::span<const topics::Batch> next = batches.first(std::min(batches.size(), few));
  const bool is_dense = next.back().entry - next.front().entry < few * next.size() * topics &&
                        (next.size() > 1 || topics > 1);
  const storage::Entry* entry = log_.fetch(next.front().entry, reader, is_dense);
  if (entry != nullptr || is_dense) return entry;
  for (const topics::Batch& batch : next.subspan(1)) log_.fetch(batch.entry, reader, false);
  return nullptr;
}

const storage::Entry* Store::block_at(const std::string& topic, Offset offset, std::size_t topics,
                                      storage::Reader reader) {
  const topics::History& history = state_.history_of(topic);
  if (offset >= history.indexed().end)
    return fetch_listed({&history.batch_at(offset), &history.listed().back() + 1}, topics, reader);
  return table_.block_at(generation_of(topic), offset, read_ahead_among(topics));
}

std::optional<StoredBatch> Store::batch_at(const std::string& topic, Offset offset,
                                           std::size_t topics) {
  const storage::Entry* block = block_at(topic, offset, topics);
  if (block == nullptr) return std::nullopt;
  BlockReader reader(*block);
  const Row& row = seek(reader, offset);
  return StoredBatch{{row.first, row.end()}, row.stamp, std::string(row.publisher), reader.batch()};
}

std::optional<const storage::Entry*> Store::trimmed_block_at(const std::string& topic,
                                                             Offset offset,
                                                             storage::Reader reader) {
  const topics::Batch* batch = state_.history_of(topic).trimmed_at(offset);
  if (batch == nullptr || !log_.holds(state_.position_of(*batch))) return std::nullopt;
  return log_.fetch(batch->entry, reader);
}

std::optional<Index> Store::entry_at(const std::string& topic, Offset offset, std::size_t topics) {
  const topics::History& history = state_.history_of(topic);
  if (offset >= history.indexed().end) return history.batch_at(offset).entry;
  const storage::Entry* block =
      table_.block_at(generation_of(topic), offset, read_ahead_among(topics));
  if (block == nullptr) return std::nullopt;
  BlockReader reader(*block);
  return seek(reader, offset).stamp.entry;
}

std::optional<Offset> Store::missing_until(const std::string& topic, Offset offset) const {
  const topics::History& history = state_.history_of(topic);
  const Offset listed = history.indexed().end;
  if (offset >= listed) {
    const topics::Batch& batch = history.batch_at(offset);
    return log_.holds(state_.position_of(batch)) ? std::nullopt
                                                 : std::optional(history.end_of(batch));
  }
  const std::span<const Run> runs = table_.runs_of(generation_of(topic), {offset, listed});
  if (runs.empty()) return listed;
  return runs[0].span.first <= offset ? std::nullopt : std::optional(runs[0].span.first);
}

std::optional<Offset> Store::lost_until(const std::string& topic, Offset offset) const {
  if (lost_.empty() && !log_.archive().has_lost()) return std::nullopt;
  const topics::History& history = state_.history_of(topic);
  if (offset >= history.indexed().end) {
    const topics::Batch& batch = history.batch_at(offset);
    return log_.archive().is_lost(batch.entry) ? std::optional(history.end_of(batch))
                                               : std::nullopt;
  }
  const auto lost = lost_.upper_bound({generation_of(topic), offset});
  if (lost == lost_.end() || lost->first.first != generation_of(topic) || lost->second > offset)
    return std::nullopt;
  return lost->first.second;
}

void Store::add_missing(const std::string& topic, std::vector<wire::OffsetRange>& missing) const {
  const Span indexed = state_.history_of(topic).indexed();
  const Generation generation = generation_of(topic);
  Offset next = indexed.first;
  const auto reach = [&](Offset end) {
    while (next < end) {
      const std::optional<Offset> lost = lost_until(topic, next);
      if (!lost) missing.push_back({topic, generation, next, end});
      next = lost.value_or(end);
    }
  };
  for (const Run& run : table_.runs_of(generation, indexed)) {
    reach(run.span.first);
    next = std::max(next, run.span.end);
  }
  reach(indexed.end);
}

std::vector<wire::OffsetRange> Store::find_missing(std::size_t count) {
  std::vector<wire::OffsetRange> missing;
  if (!may_have_missing_ || !table_.is_complete()) return missing;
  const topics::State::Histories& histories = state_.histories();
  auto next = histories.upper_bound(last_searched_);
  for (std::size_t left = histories.size(); left > 0 && missing.size() < count; --left, ++next) {
    if (next == histories.end()) next = histories.begin();
    add_missing(next->first, missing);
    if (missing.size() >= count) last_searched_ = next->first;
  }
  missing.resize(std::min(missing.size(), count));
  may_have_missing_ = !missing.empty();
  return missing;
}

void Store::give_up(const std::vector<wire::OffsetRange>& ranges) {
  for (const auto& [topic, generation, first, end] : ranges) {
    // A compaction may have found some of it meanwhile, and a gap must be true (P1).
    if (table_.is_complete() && table_.runs_of(generation, {first, end}).empty())
      lost_[{generation, end}] = first;
  }
}

void Store::take_back_lost() {
  may_have_missing_ = may_have_missing_ || !lost_.empty();
  lost_.clear();
}

}  // namespace tanist::history
