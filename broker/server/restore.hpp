#pragma once

#include <functional>
#include <string>

#include "broker/server/identity.hpp"
#include "coordination/backup/format.hpp"
#include "coordination/zookeeper/znodes.hpp"

// From a backup to a data folder, and from such folders to a cluster: see docs/backup.md.
namespace tanist::server {

/// Checks all that `restore_backup` would.
Result<backup::Manifest> verify_backup(const std::string& backup);

/// Fills a new or empty data folder, which belongs to no broker until one is started on it. On
/// failure, or once `is_cancelled`, it removes what it wrote.
Result<backup::Manifest> restore_backup(const std::string& backup, const std::string& data_dir,
                                        const std::function<bool()>& is_cancelled);

/// Binds a restored folder to the cluster that it is a founder of. `finish_founding` comes next.
Result<> begin_founding(storage::Disk& disk, Identity& identity, const zk::ClusterRecord& cluster);

/// Makes the folder an ordinary one of its cluster. If it is interrupted, it can be called again.
Result<> finish_founding(storage::Disk& disk, Identity& identity);

}  // namespace tanist::server
