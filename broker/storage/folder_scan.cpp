#include "broker/storage/folder_scan.hpp"

#include <algorithm>

namespace tanist::storage {
namespace {

Error other_version(const std::string& file, const Error& error) {
  return fail(Errc::refused, "the file {} {}", file, error.message);
}

/// Gives nothing for a file that is missing or damaged.
template <class T>
Result<std::optional<T>> load_file(Disk& disk, const std::vector<std::string>& files,
                                   const std::string& file, Result<T> (*parse)(const Bytes&)) {
  if (!std::ranges::binary_search(files, file)) return {std::nullopt};
  const auto bytes = disk.read(file, 0, Disk::whole_file);
  TRY(bytes);
  const Result<T> parsed = parse(*bytes);
  if (parsed) return {*parsed};
  if (parsed.error().code == Errc::corrupt) return {std::nullopt};
  return other_version(file, parsed.error());
}

/// Adds a segment's good entries to the catalog, and says whether that was all of it. The last may
/// also end in zeros.
Result<bool> scan_segment(Disk& disk, Index first, FolderScan& scan) {
  Catalog& catalog = scan.catalog;
  const auto bytes = disk.read(segment_file(first), 0, Disk::whole_file);
  TRY(bytes);
  const auto previous = parse_segment_header(bytes->view());
  if (!previous && previous.error().code == Errc::refused) {
    return other_version(segment_file(first), previous.error());
  }
  if (!previous || previous->index + 1 != first) return false;
  if (first == scan.segments.front()) catalog = Catalog(*previous);
  if (*previous != catalog.last()) return false;

  const std::size_t end =
      first == scan.segments.back() ? bytes->view().find_last_not_of('\0') + 1 : bytes->size();
  std::size_t done = segment_header_bytes;
  do {
    const auto entry = parse_record(bytes->slice(done));
    if (!entry || entry->position.index != catalog.last().index + 1 ||
        entry->position.epoch < catalog.last().epoch) {
      return false;
    }
    catalog.add(*entry, entry->position.index == first);
    done += record_size(*entry);
  } while (done < end);
  return true;
}

}  // namespace

bool FolderScan::lacks_beginning() const {
  const bool starts_at_one = !segments.empty() && segments.front() == Index{1};
  return catalog.base().index > checkpoint.position.index ||
         (checkpoint_is_damaged && !starts_at_one);
}

std::string FolderScan::damage() const {
  if (!ballot) return "the ballot file is damaged or missing";
  if (lacks_beginning()) return "the checkpoint is damaged or missing";
  // A log may well end before its checkpoint, but not in bad bytes that were synced.
  const Index end = catalog.last().index;
  const bool is_short =
      (broken ? end : std::max(end, checkpoint.position.index)) < std::max(synced, ballot->synced);
  // A segment is synced before the next begins, so only the last can have a torn tail.
  if (!is_short && (!broken || *broken == segments.back())) return "";
  return fmt::format("the log is damaged or cut short at entry {}", catalog.last().index + 1);
}

std::string FolderScan::doubt() const {
  // A write that was torn before its sync looks the same as one that was acked and has rotted.
  if (broken)
    return fmt::format("cut a torn tail, or damage, after entry {}", catalog.last().index);
  // The first start makes the mark, before any epoch.
  if (lacks_mark && ballot && ballot->epoch > Epoch{0})
    return "the synced file is damaged or missing, so the log may be cut short";
  return "";
}

Result<FolderScan> scan_folder(Disk& disk) {
  const auto files = disk.list();
  TRY(files);
  const auto ballot = load_file(disk, *files, ballot_file, parse_ballot);
  TRY(ballot);
  const auto synced = load_file(disk, *files, synced_file, parse_synced_mark);
  TRY(synced);
  const auto checkpoint = load_file(disk, *files, checkpoint_file, parse_checkpoint);
  TRY(checkpoint);

  FolderScan scan{
      .ballot = *ballot,
      .synced = synced->value_or(Index{0}),
      .lacks_mark = !*synced,
      .checkpoint = checkpoint->value_or(Checkpoint{}),
      .checkpoint_is_damaged = !*checkpoint && std::ranges::count(*files, checkpoint_file) > 0,
      .catalog = Catalog(checkpoint->value_or(Checkpoint{}).position)};
  for (const std::string& file : *files) {
    if (const auto first = first_index_of(file)) scan.segments.push_back(*first);
  }
  for (const Index first : scan.segments) {
    const auto whole = scan_segment(disk, first, scan);
    TRY(whole);
    if (*whole) continue;
    scan.broken = first;
    break;
  }
  return scan;
}

}  // namespace tanist::storage
