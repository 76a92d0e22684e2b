#pragma once

#include "broker/history/kept.hpp"
#include "broker/history/merging.hpp"
#include "broker/storage/compaction.hpp"

namespace tanist::history {

/// A compaction from level 2 on: see docs/storage.md. It works from the files alone, so it also
/// finishes whatever an earlier run left half done.
struct CompactionJob {
  storage::Retirement retirement;
  Kept kept;                  // As of the checkpoint.
  std::set<PackId> suspects;  // They or their indexes hold damage.
  Sizes sizes;
  std::size_t target_bytes;  // Packs are compacted while they take more than this together.
};

/// What the packs hold.
struct Contents {
  std::vector<Run> runs;  // The live ones, by generation and offset.
  std::set<PackId> suspects;
  bool is_complete = false;    // If not, some pack has yet to be indexed.
  std::size_t rebuilds = 0;    // Of indexes, in this compaction.
  bool may_have_holes = true;  // Some kept messages that are indexed may be in no run.
};

struct Compacted {
  storage::Retired retired;
  bool is_unfinished;  // More is worth doing.
  Contents contents;
};

Result<Compacted> perform(CompactionJob job, Disk& disk);

}  // namespace tanist::history
