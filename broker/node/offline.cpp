#include "broker/node/offline.hpp"

#include "broker/storage/packs.hpp"
#include "broker/storage/writing.hpp"

namespace tanist::node {

Result<topics::State> replay_folder(storage::Disk& disk, const storage::FolderScan& scan) {
  auto state = topics::State::restore(scan.checkpoint);
  TRY(state);
  if (!scan.catalog.holds(scan.checkpoint.position)) return state;
  for (const auto& segment : scan.catalog.segments()) {
    const auto entries =
        read_entries(disk, {storage::segment_file(segment.first), scan.catalog.slots_of(segment)});
    TRY(entries);
    for (const storage::Entry& entry : *entries) {
      if (entry.position.index == state->applied() + 1) TRY(state->apply(entry));
    }
  }
  return state;
}

Result<> force_configuration(storage::Disk& disk, topics::State state,
                             wire::Configuration configuration) {
  const Position position{state.last().epoch + 1, state.applied() + 1};
  configuration.changed_at = position.index;
  TRY(state.apply({position, storage::encode_configuration(configuration)}));

  const auto bytes = disk.read(storage::ballot_file, 0, storage::Disk::whole_file);
  TRY(bytes);
  Result<storage::Ballot> ballot = storage::parse_ballot(*bytes);
  TRY(ballot);
  // No leader may have this epoch, or two entries could share a position (Log Matching).
  ballot->epoch = std::max(ballot->epoch, position.epoch);
  ballot->level = configuration.level;
  ballot->has_peers = configuration.voters.size() > 1;
  return perform(storage::WriteJob{.ballot = *ballot, .install = state.snapshot()}, disk);
}

}  // namespace tanist::node
