#pragma once

#include <vector>

#include "broker/storage/format.hpp"

namespace tanist::storage {

/// Where a record lies on disk.
struct Extent {
  Index segment;
  std::size_t start;
  std::size_t end;
};

/// The shape of the log without its data: each entry's epoch, segment and place.
class Catalog {
 public:
  Position last() const { return last_; }

  /// Index 0, which stands before the first entry, has epoch 0.
  Position position_at(Index index) const;
  bool holds(Position position) const;

  /// The last entry that is beyond `limit` in neither index nor epoch.
  Position last_within(Position limit) const;

  Extent extent_of(Index index) const;
  std::size_t last_segment_bytes() const;

  /// Adds the next entry, at the end of the last segment or as the first of a new one.
  void add(const Entry& entry, bool starts_segment);
  void cut_after(Index kept);

 private:
  struct Segment {
    Index first;
    std::vector<std::uint32_t> record_ends;
  };

  std::vector<Segment> segments_;
  std::vector<Position> epoch_starts_;
  Position last_;
};

}  // namespace tanist::storage
