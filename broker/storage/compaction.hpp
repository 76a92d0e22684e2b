#pragma once

#include <set>

#include "broker/storage/packs.hpp"

namespace tanist::storage {

/// Saves a checkpoint, moves old segments out of the log, and frees what no topic keeps. It works
/// from the files alone, so it also finishes whatever an earlier run left half done.
struct CompactionJob {
  struct Retiring {
    Index segment;
    std::vector<Slot> slots;
  };

  Checkpoint checkpoint;
  bool is_saved;               // The checkpoint is the one on disk already.
  std::vector<Position> live;  // The entries that the checkpoint's topics keep, in any order.
  Index base;                  // Of the log, as it is now.
  std::vector<Retiring> retiring;
  std::set<PackId> suspects;  // They hold damage.
  std::size_t pack_bytes;     // The size of a full pack.
  std::size_t target_bytes;   // Packs are compacted while they take more than this together.
};

struct Compacted {
  bool is_saved;       // If not, the disk was full, and no segment has left the log.
  bool is_unfinished;  // More packs are worth compacting.
  Index base;
  std::vector<Pack> packs;        // With only their live slots.
  std::vector<Position> missing;  // Live entries up to `base` that no pack holds, by index.
};

Result<Compacted> perform(CompactionJob job, Disk& disk);

}  // namespace tanist::storage
