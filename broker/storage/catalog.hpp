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

/// The shape of the log without its data: each entry's epoch, segment and extent. The log begins
/// after `base()`; all up to there is committed, and covered by the checkpoint.
class Catalog {
 public:
  struct Segment {
    Index first;
    std::vector<std::uint32_t> record_ends;
    std::size_t bytes() const { return record_ends.back(); }
  };

  struct ConfigurationEntry {
    Index index;
    wire::Configuration configuration;
  };

  Catalog() : Catalog(Position{}) {}
  explicit Catalog(Position base) : epoch_starts_{base}, last_(base) {}

  Position base() const { return epoch_starts_.front(); }
  Position last() const { return last_; }
  const std::vector<Segment>& segments() const { return segments_; }
  std::size_t bytes() const;

  /// The last in the log, committed or not. Null if there is none after the base.
  const ConfigurationEntry* last_configuration() const {
    return configurations_.empty() ? nullptr : &configurations_.back();
  }

  /// From the base to the last.
  Position position_at(Index index) const;
  bool holds(Position position) const;

  /// The last entry that is beyond `limit` in neither index nor epoch. Nothing if even the base is.
  std::optional<Position> last_within(Position limit) const;

  Extent extent_of(Index index) const;
  std::vector<Slot> slots_of(const Segment& segment) const;

  /// Adds the next entry, at the end of the last segment or as the first of a new one.
  void add(const Entry& entry, bool starts_segment);
  void cut_after(Index kept);

  /// `base` is the last entry of a segment.
  void drop_through(Index base);

 private:
  std::vector<Segment> segments_;
  std::vector<Position> epoch_starts_;  // The first is the base.
  std::vector<ConfigurationEntry> configurations_;
  Position last_;
};

}  // namespace tanist::storage
