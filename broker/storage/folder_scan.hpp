#pragma once

#include "broker/storage/catalog.hpp"
#include "broker/storage/disk.hpp"

namespace tanist::storage {

/// What a pass over a folder's ballot, checkpoint and log finds.
struct FolderScan {
  std::optional<Ballot> ballot;
  Index synced{};  // At least this far. A power cut can leave the mark behind.
  bool lacks_mark = false;
  Checkpoint checkpoint;  // Empty if there is none, or it is damaged.
  bool checkpoint_is_damaged = false;
  Catalog catalog;              // Up to the first bad byte.
  std::vector<Index> segments;  // All that exist.
  std::optional<Index> broken;  // The segment with the first bad byte.

  /// The log begins later than the checkpoint ends, so the state cannot be rebuilt.
  bool lacks_beginning() const;

  /// What has certainly been lost of the broker's promises. Empty if nothing.
  std::string damage() const;

  /// Why it may have lost entries that it had acked, although no damage is proven. Empty if not.
  std::string doubt() const;
};

/// Verifies every checksum, and changes nothing. Another format version is an error.
Result<FolderScan> scan_folder(Disk& disk);

}  // namespace tanist::storage
