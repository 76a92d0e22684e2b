#include "broker/storage/recovery.hpp"

#include <algorithm>

#include "broker/storage/folder_scan.hpp"
#include "broker/storage/packs.hpp"
#include "broker/storage/writing.hpp"

namespace tanist::storage {
namespace {

/// Leaves the log as the catalog describes it. The rest becomes packs, where its good batches are
/// still of use.
Result<> archive_damaged_segments(Disk& disk, const FolderScan& scan) {
  for (const Index first : scan.segments) {
    if (!scan.broken || first < *scan.broken) continue;
    const auto pack = archive_segment(disk, first);
    TRY(pack);
    const auto& good = scan.catalog.segments();
    if (good.empty() || good.back().first != first) continue;
    const auto beginning = disk.read(pack_file(*pack), 0, good.back().bytes());
    TRY(beginning);
    TRY(replace_file(disk, segment_file(first), beginning->view()));
  }
  return {};
}

/// Entries past the mark count from now on, but may be only in the page cache. After a failed sync
/// the system may even believe them written, so they are written again.
Result<> sync_tail(Disk& disk, const Catalog& catalog, Index synced) {
  if (catalog.segments().empty() || synced >= catalog.last().index) return {};
  const Index first = catalog.segments().back().first;
  const std::size_t start = synced < first ? 0 : catalog.extent_of(synced).end;
  const auto bytes =
      disk.read(segment_file(first), start, catalog.segments().back().bytes() - start);
  TRY(bytes);
  const std::string_view tail = bytes->view();
  TRY(disk.write(segment_file(first), start, {&tail, 1}));
  return disk.sync(segment_file(first));
}

Result<> remove_drafts(Disk& disk) {
  const auto files = disk.list();
  TRY(files);
  for (const std::string_view file : *files) {
    const std::string_view stem = file.substr(0, file.rfind('.'));
    const bool ours = stem == checkpoint_file || pack_id_of(stem) || first_index_of(stem);
    if (ours && file.ends_with(draft_suffix)) TRY(disk.remove(std::string(file)));
  }
  return {};
}

/// Makes the log and the checkpoint fit each other.
Result<> repair(Disk& disk, FolderScan& scan) {
  if (scan.lacks_beginning()) {
    // The batches are still good, and spare us fetching them once a leader has sent its checkpoint.
    TRY(archive_segments(disk, Index{UINT64_MAX}));
    scan.catalog = Catalog(scan.checkpoint.position);
  }
  if (scan.checkpoint_is_damaged) TRY(disk.rename(checkpoint_file, "checkpoint.damaged"));
  TRY(sync_tail(disk, scan.catalog, scan.synced));
  TRY(perform(WriteJob{.cut = cut_after(scan.catalog, scan.catalog.last().index)}, disk));
  if (scan.catalog.holds(scan.checkpoint.position)) return {};

  // A checkpoint may be saved before the log has caught up with it.
  scan.catalog = Catalog(scan.checkpoint.position);
  TRY(perform(WriteJob{.cut = cut_after(scan.catalog, scan.catalog.last().index)}, disk));
  return archive_segments(disk, scan.catalog.last().index);
}

Result<Recovered> recover_scanned(Disk& disk, FolderScan scan, bool has_peers) {
  // The last process may have died between a rename and its sync. A power cut must not take back
  // the ballot that this one goes by (Election Safety), or turn a pack back into a segment.
  TRY(disk.sync_folder());
  const Position last = scan.catalog.last();
  Recovered recovered{.ballot = scan.ballot.value_or(Ballot{.epoch = last.epoch})};

  if (const std::string damage = scan.damage(); !damage.empty()) {
    if (!has_peers) {
      return fail(Errc::corrupt,
                  "{}, and there is no other broker to recover from; 'tanistd declare-survivor' "
                  "keeps what is left",
                  damage);
    }
    recovered.warnings.push_back(damage);
    recovered.ballot.recovering = true;
    recovered.ballot.synced = {};
    recovered.ballot.survivor = recovered.ballot.lost_tail = false;
    TRY(replace_file(disk, ballot_file, encode_ballot(recovered.ballot)));
    TRY(archive_damaged_segments(disk, scan));
  } else if (const std::string doubt = scan.doubt(); !doubt.empty()) {
    recovered.warnings.push_back(doubt);
    // Before the repair removes the evidence. A lone broker or a survivor has nobody to ask.
    if (has_peers && !recovered.ballot.recovering && !recovered.ballot.survivor) {
      recovered.ballot.lost_tail = true;
      TRY(replace_file(disk, ballot_file, encode_ballot(recovered.ballot)));
    }
  } else if (scan.checkpoint_is_damaged) {
    recovered.warnings.emplace_back("the checkpoint is damaged; the log holds all that it did");
  }

  TRY(remove_drafts(disk));
  TRY(repair(disk, scan));
  recovered.catalog = std::move(scan.catalog);
  recovered.checkpoint = std::move(scan.checkpoint);
  return recovered;
}

}  // namespace

Result<> prepare_folder(Disk& disk, bool founder) {
  return replace_file(disk, ballot_file, encode_ballot({.recovering = !founder}));
}

Result<Recovered> recover(Disk& disk, bool has_peers) {
  auto scan = scan_folder(disk);
  TRY(scan);
  if (scan->ballot && scan->ballot->level > Level::one) has_peers = scan->ballot->has_peers;
  return recover_scanned(disk, std::move(*scan), has_peers);
}

Result<Recovered> declare_survivor(Disk& disk) {
  const auto scan = scan_folder(disk);
  TRY(scan);
  if (scan->lacks_beginning()) {
    return fail(Errc::corrupt,
                "its checkpoint is damaged or missing, so it cannot be the survivor");
  }
  auto recovered = recover_scanned(disk, *scan, true);
  TRY(recovered);
  if (recovered->catalog.last().index == Index{0})
    return fail(Errc::refused, "it holds no entries");
  recovered->ballot.recovering = recovered->ballot.lost_tail = false;
  recovered->ballot.survivor = true;
  TRY(replace_file(disk, ballot_file, encode_ballot(recovered->ballot)));
  return recovered;
}

}  // namespace tanist::storage
