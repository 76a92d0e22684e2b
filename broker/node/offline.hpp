#pragma once

#include "broker/storage/folder_scan.hpp"
#include "broker/topics/state.hpp"

// Work on the state in a data folder whose broker is not running.
namespace tanist::node {

/// The state at the end of the log, although that may not be committed.
Result<topics::State> replay_folder(storage::Disk& disk, const storage::FolderScan& scan);

/// Puts `configuration` in force without any majority, as the first entry of a new epoch, and saves
/// the outcome as the folder's checkpoint. Its stamp must be new. This gives up Leader
/// Completeness: it is for an operator who starts a cluster again from one copy of its data.
Result<> force_configuration(storage::Disk& disk, topics::State state,
                             wire::Configuration configuration);

}  // namespace tanist::node
