#pragma once

#include <optional>

#include "broker/storage/disk.hpp"
#include "coordination/base/ids.hpp"

namespace tanist::server {

constexpr const char* identity_file = "identity.json";

/// What a folder was restored from.
struct Restored {
  BackupId backup;
  ClusterId origin;
  Position position;
  bool is_whole = false;  // The restore has finished.

  bool operator==(const Restored&) const = default;
};

/// Whose a data folder is. It is the file `identity.json`.
struct Identity {
  BrokerId broker;
  std::vector<BrokerId> voters;  // The latest that it has noted; the log decides.
  FolderId folder;
  ClusterId cluster;         // 0 until the broker has joined one.
  Level level = Level::one;  // Of the cluster, once that is committed.

  /// Until it has founded its cluster. It has no broker and no voters before that begins.
  std::optional<Restored> restored{};

  bool operator==(const Identity&) const = default;
};

/// Gives an empty folder an identity. Refuses, untouched, a folder that has another one. `voters`
/// may be empty, and counts only while it is one that cannot change. A restored folder
/// gets its broker only in memory, since ZooKeeper may yet refuse it.
Result<Identity> claim_folder(storage::Disk& disk, BrokerId broker,
                              const std::vector<BrokerId>& voters);

Result<Identity> load_identity(storage::Disk& disk);
/// Writes the file again if it has been removed, or the next start would refuse the folder.
Result<> restore_if_missing(storage::Disk& disk, const Identity& identity);

Result<> save(storage::Disk& disk, const Identity& identity);

}  // namespace tanist::server
