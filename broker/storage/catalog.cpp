#include "broker/storage/catalog.hpp"

#include <algorithm>

namespace tanist::storage {

std::size_t Catalog::bytes() const {
  std::size_t total = 0;
  for (const Segment& segment : segments_) total += segment.bytes();
  return total;
}

Position Catalog::position_at(Index index) const {
  CHECK(index >= base().index && index <= last_.index);
  const auto later = std::ranges::upper_bound(epoch_starts_, index, {}, &Position::index);
  return {std::prev(later)->epoch, index};
}

bool Catalog::holds(Position position) const {
  return position.index >= base().index && position.index <= last_.index &&
         position_at(position.index) == position;
}

std::optional<Position> Catalog::last_within(Position limit) const {
  if (limit.index < base().index || limit.epoch < base().epoch) return std::nullopt;
  const auto later = std::ranges::upper_bound(epoch_starts_, limit.epoch, {}, &Position::epoch);
  return position_at(
      std::min(limit.index, later == epoch_starts_.end() ? last_.index : later->index - 1));
}

Extent Catalog::extent_of(Index index) const {
  CHECK(index > base().index && index <= last_.index);
  const Segment& segment =
      *std::prev(std::ranges::upper_bound(segments_, index, {}, &Segment::first));
  const std::size_t at = index - segment.first;
  return {segment.first, at == 0 ? segment_header_bytes : segment.record_ends[at - 1],
          segment.record_ends[at]};
}

std::vector<Slot> Catalog::slots_of(const Segment& segment) const {
  std::vector<Slot> slots;
  slots.reserve(segment.record_ends.size());
  std::uint32_t start = segment_header_bytes;
  for (const std::uint32_t end : segment.record_ends) {
    slots.push_back({position_at(segment.first + slots.size()), start, end - start});
    start = end;
  }
  return slots;
}

void Catalog::add(const Entry& entry, bool starts_segment) {
  CHECK(entry.position.index == last_.index + 1 && entry.position.epoch >= last_.epoch);
  if (entry.position.epoch > last_.epoch) epoch_starts_.push_back(entry.position);
  last_ = entry.position;

  const std::size_t start = starts_segment ? segment_header_bytes : segments_.back().bytes();
  if (starts_segment) segments_.push_back({entry.position.index, {}});
  segments_.back().record_ends.push_back(static_cast<std::uint32_t>(start + record_size(entry)));

  // One that makes no sense stops the broker when it is applied.
  if (!is_configuration(entry.data)) return;
  if (auto configuration = decode_configuration(entry.data))
    configurations_.push_back({entry.position.index, std::move(*configuration)});
}

void Catalog::cut_after(Index kept) {
  last_ = position_at(kept);
  std::erase_if(configurations_, [&](const auto& entry) { return entry.index > kept; });
  std::erase_if(epoch_starts_, [&](Position start) { return start.index > kept; });
  std::erase_if(segments_, [&](const Segment& segment) { return segment.first > kept; });
  if (!segments_.empty()) segments_.back().record_ends.resize(kept - segments_.back().first + 1);
}

void Catalog::drop_through(Index base) {
  const Position position = position_at(base);
  std::erase_if(configurations_, [&](const auto& entry) { return entry.index <= base; });
  std::erase_if(epoch_starts_, [&](Position start) { return start.index <= base; });
  epoch_starts_.insert(epoch_starts_.begin(), position);
  std::erase_if(segments_, [&](const Segment& segment) { return segment.first <= base; });
}

}  // namespace tanist::storage
