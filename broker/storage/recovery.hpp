#pragma once

#include <string>
#include <vector>

#include "broker/storage/catalog.hpp"
#include "broker/storage/disk.hpp"

namespace tanist::storage {

struct Recovered {
  Ballot ballot;
  Checkpoint checkpoint;
  Catalog catalog;
  std::vector<std::string> warnings;  // What was found amiss, for the operator.
};

/// Makes an empty folder ready for `recover`. Only a founder of the cluster may vote at once: any
/// other empty folder replaces one that may have held promises.
Result<> prepare_folder(Disk& disk, bool founder);

/// Verifies the log and leaves it whole and synced. A bad tail that is not known to have been
/// synced is cut, and the ballot notes that. Damage to synced bytes makes the broker recovering,
/// and what follows it is kept as packs; without peers to recover from it is an error, and nothing
/// is touched. `has_peers` counts only if the ballot does not say.
Result<Recovered> recover(Disk& disk, bool has_peers);

/// For when a majority is lost for good: whatever this folder still holds becomes the truth.
Result<Recovered> declare_survivor(Disk& disk);

}  // namespace tanist::storage
