#include "broker/node/verify.hpp"

#include <algorithm>
#include <set>

#include "broker/node/offline.hpp"
#include "broker/storage/packs.hpp"

namespace tanist::node {
namespace {

/// Takes from `missing` all that the packs hold undamaged.
Result<> search_packs(storage::Disk& disk, std::set<Position>& missing) {
  const auto files = disk.list();
  TRY(files);
  for (const std::string& file : *files) {
    const auto id = storage::pack_id_of(file);
    if (!id) continue;
    const auto loaded = load_pack(disk, *id);
    TRY(loaded);
    const auto entries = salvage_entries(disk, loaded->pack);
    TRY(entries);
    for (const storage::Entry& entry : *entries) missing.erase(entry.position);
  }
  return {};
}

}  // namespace

Result<Verified> verify_folder(storage::Disk& disk) {
  const auto scan = storage::scan_folder(disk);
  TRY(scan);
  Verified verified{.last = std::max(scan->catalog.last(), scan->checkpoint.position),
                    .is_recovering = scan->ballot && !scan->ballot->vouches_for_log()};
  if (!scan->damage().empty()) {
    verified.damage.push_back(scan->damage());
  } else if (scan->checkpoint_is_damaged) {
    verified.damage.emplace_back("the checkpoint is damaged");
  }
  verified.has_torn_tail = scan->broken && verified.damage.empty();

  const auto state = replay_folder(disk, *scan);
  TRY(state);
  verified.topics = state->histories().size();
  for (const auto& [topic, history] : state->histories())
    verified.messages += history.span().end - history.span().first;

  std::set<Position> missing;
  for (const Position kept : state->kept_entries()) {
    if (kept.index <= scan->catalog.base().index || !scan->catalog.holds(kept))
      missing.insert(kept);
  }
  TRY(search_packs(disk, missing));
  if (!missing.empty()) {
    verified.damage.push_back(
        fmt::format("{} kept batch(es) are damaged or missing, the first in entry {}",
                    missing.size(), missing.begin()->index));
  }
  return verified;
}

}  // namespace tanist::node
