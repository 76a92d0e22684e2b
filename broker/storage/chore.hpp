#pragma once

#include <variant>

#include "broker/storage/tidying.hpp"

// Disk work away from the end of the log. A shell performs one chore at a time, so a read never
// meets a file that a tidying has moved.
namespace tanist::storage {

struct ReadJob {
  Stretch stretch;
  bool is_scrub;  // Only to verify it.
};

/// Entries that a peer has supplied, by index.
struct MendJob {
  std::vector<Entry> entries;
};

/// Verifies the files that are otherwise read only at start.
struct InspectJob {};

struct Inspected {
  bool ballot_is_good;
  bool checkpoint_is_good;
};

struct WasRead {
  ReadJob job;
  std::vector<Entry> entries;  // Up to the first that is damaged.
};

struct Mended {
  Pack pack;
  std::vector<Position> still_missing;  // If the disk was full.
};

using Chore = std::variant<ReadJob, MendJob, TidyJob, InspectJob>;
using ChoreDone = std::variant<WasRead, Mended, Tidied, Inspected>;

Result<ChoreDone> perform(Chore chore, Disk& disk);

}  // namespace tanist::storage
