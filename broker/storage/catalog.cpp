#include "broker/storage/catalog.hpp"

#include <algorithm>

namespace tanist::storage {

Position Catalog::position_at(Index index) const {
  CHECK(index <= last_.index);
  const auto later = std::ranges::upper_bound(epoch_starts_, index, {}, &Position::index);
  return {later == epoch_starts_.begin() ? Epoch{0} : std::prev(later)->epoch, index};
}

bool Catalog::holds(Position position) const {
  return position.index <= last_.index && position_at(position.index) == position;
}

Position Catalog::last_within(Position limit) const {
  const auto later = std::ranges::upper_bound(epoch_starts_, limit.epoch, {}, &Position::epoch);
  return position_at(
      std::min(limit.index, later == epoch_starts_.end() ? last_.index : later->index - 1));
}

Extent Catalog::extent_of(Index index) const {
  CHECK(index >= Index{1} && index <= last_.index);
  const Segment& segment =
      *std::prev(std::ranges::upper_bound(segments_, index, {}, &Segment::first));
  const std::size_t place = index - segment.first;
  return {segment.first, place == 0 ? segment_header_bytes : segment.record_ends[place - 1],
          segment.record_ends[place]};
}

std::size_t Catalog::last_segment_bytes() const {
  return segments_.empty() ? 0 : segments_.back().record_ends.back();
}

void Catalog::add(const Entry& entry, bool starts_segment) {
  CHECK(entry.position.index == last_.index + 1 && entry.position.epoch >= last_.epoch);
  if (entry.position.epoch > last_.epoch) epoch_starts_.push_back(entry.position);
  last_ = entry.position;

  const std::size_t start = starts_segment ? segment_header_bytes : last_segment_bytes();
  if (starts_segment) segments_.push_back({entry.position.index, {}});
  segments_.back().record_ends.push_back(static_cast<std::uint32_t>(start + record_size(entry)));
}

void Catalog::cut_after(Index kept) {
  last_ = position_at(kept);
  std::erase_if(epoch_starts_, [&](Position start) { return start.index > kept; });
  std::erase_if(segments_, [&](const Segment& segment) { return segment.first > kept; });
  if (!segments_.empty()) segments_.back().record_ends.resize(kept - segments_.back().first + 1);
}

}  // namespace tanist::storage
