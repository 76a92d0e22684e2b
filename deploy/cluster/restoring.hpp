#pragma once

#include "deploy/cluster/local_cluster.hpp"

namespace tanist::deploy {

/// Restores a backup for each broker of a cluster that does not exist yet, and brings it up. On
/// failure it leaves nothing but the logs of what it had started.
Result<> up_from_backup(LocalCluster& cluster, const fs::path& backup,
                        const std::function<bool()>& cancelled);

}  // namespace tanist::deploy
