#pragma once

#include <optional>
#include <vector>

#include "broker/storage/catalog.hpp"
#include "broker/storage/disk.hpp"

// The disk work that a `Log` asks for. A shell performs it away from the event loop.
namespace tanist::storage {

/// Drops everything after one entry.
struct Cut {
  Index kept;
  Extent kept_extent;  // All zero if nothing is kept.
};

/// Entries that follow each other in one segment.
struct Run {
  Index segment;
  std::size_t start;
  std::vector<Entry> entries;
};

/// Done in this order, and synced.
struct WriteJob {
  std::optional<Ballot> ballot;
  std::optional<Cut> cut;
  std::vector<Run> runs;
};

struct ReadJob {
  Index first;
  Extent extent;  // Covers whole records.
};

/// After a failure the log takes no more writes: what reached the disk is unknown.
Result<> perform(const WriteJob& job, Disk& disk);

/// Verifies every checksum.
Result<std::vector<Entry>> perform(const ReadJob& job, Disk& disk);

/// Notes how far the log is synced. The note is itself written lazily, so it can only be too low.
Result<> mark_synced(Disk& disk, Index synced);

}  // namespace tanist::storage
