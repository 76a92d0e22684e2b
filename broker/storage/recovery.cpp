#include "broker/storage/recovery.hpp"

#include <algorithm>

#include "broker/storage/jobs.hpp"

namespace tanist::storage {
namespace {

/// What a pass over the folder finds. It changes nothing.
struct Survey {
  std::optional<Ballot> ballot;
  Index synced{};
  Catalog catalog;              // Up to the first bad byte.
  std::vector<Index> segments;  // All that exist.
  std::optional<Index> broken;  // The segment with the first bad byte.

  /// A segment is synced before the next begins, so only the last can have a torn tail.
  bool log_is_damaged() const {
    return catalog.last().index < synced || (broken && *broken != segments.back());
  }
};

/// Gives nothing for a file that is missing or damaged.
template <class T>
Result<std::optional<T>> read_block(Disk& disk, const std::vector<std::string>& files,
                                    const std::string& file, Result<T> (*parse)(std::string_view)) {
  if (!std::ranges::binary_search(files, file)) return {std::nullopt};
  const auto bytes = disk.read(file, 0, Disk::whole_file);
  TRY(bytes);
  const Result<T> block = parse(bytes->view());
  if (block) return {*block};
  if (block.error().code == Errc::corrupt) return {std::nullopt};
  return fail(Errc::refused, "the file {} {}", file, block.error().message);
}

/// Adds a segment's good entries to the catalog, and says whether that was all of it.
Result<bool> scan_segment(Disk& disk, Index first, Catalog& catalog) {
  const auto bytes = disk.read(segment_file(first), 0, Disk::whole_file);
  TRY(bytes);
  const auto header = parse_segment_header(bytes->view());
  if (!header && header.error().code == Errc::refused) {
    return fail(Errc::refused, "the file {} {}", segment_file(first), header.error().message);
  }
  if (!header || *header != first || first != catalog.last().index + 1) return false;

  std::size_t done = segment_header_bytes;
  do {
    const auto entry = parse_record(bytes->slice(done), catalog.last().index + 1);
    if (!entry || entry->position.epoch < catalog.last().epoch) return false;
    catalog.add(*entry, entry->position.index == first);
    done += record_size(*entry);
  } while (done < bytes->size());
  return true;
}

Result<Survey> survey_folder(Disk& disk) {
  const auto files = disk.list();
  TRY(files);
  const auto ballot = read_block(disk, *files, ballot_file, parse_ballot);
  TRY(ballot);
  const auto synced = read_block(disk, *files, synced_file, parse_synced_mark);
  TRY(synced);

  Survey survey{.ballot = *ballot, .synced = synced->value_or(Index{0})};
  for (const std::string& file : *files) {
    const auto first = first_index_of(file);
    if (!first) continue;
    survey.segments.push_back(*first);
    if (survey.broken) continue;
    const auto whole = scan_segment(disk, *first, survey.catalog);
    TRY(whole);
    if (!*whole) survey.broken = first;
  }
  return survey;
}

Result<> set_damage_aside(Disk& disk, Survey& survey) {
  if (!survey.broken) return {};
  const auto files = disk.list();
  TRY(files);
  for (const Index first : survey.segments) {
    if (first < *survey.broken) continue;
    std::string name = segment_file(first) + ".damaged";
    while (std::ranges::binary_search(*files, name)) name += "~";
    TRY(disk.rename(segment_file(first), name));
  }
  if (*survey.broken <= survey.catalog.last().index) survey.catalog.cut_after(*survey.broken - 1);
  return {};
}

}  // namespace

Result<> prepare_folder(Disk& disk, bool founder) {
  return replace_file(disk, ballot_file, encode_ballot({.recovering = !founder}));
}

Result<Recovered> recover(Disk& disk, bool has_peers) {
  auto survey = survey_folder(disk);
  TRY(survey);
  const Position last = survey->catalog.last();
  Recovered recovered{.ballot = survey->ballot.value_or(Ballot{.epoch = last.epoch})};

  if (survey->log_is_damaged() || !survey->ballot) {
    const std::string damage =
        survey->ballot ? fmt::format("the log is damaged or cut short at entry {}", last.index + 1)
                       : "the ballot file is damaged or missing";
    if (!has_peers) {
      return fail(Errc::corrupt, "{}, and there is no other broker to recover from", damage);
    }
    recovered.warnings.push_back(damage + "; recovering from the other brokers");
    recovered.ballot.recovering = true;
    TRY(replace_file(disk, ballot_file, encode_ballot(recovered.ballot)));
    TRY(set_damage_aside(disk, *survey));
  } else if (survey->broken) {
    recovered.warnings.push_back(
        fmt::format("cut a torn tail, which was never synced, after entry {}", last.index));
  }

  // What a killed process wrote may still be only in the page cache, and from now on it counts.
  recovered.catalog = std::move(survey->catalog);
  const Index kept = recovered.catalog.last().index;
  const Extent extent = kept == Index{0} ? Extent{} : recovered.catalog.extent_of(kept);
  if (kept != Index{0}) TRY(disk.sync(segment_file(extent.segment)));
  TRY(perform(WriteJob{.cut = Cut{kept, extent}}, disk));
  return recovered;
}

}  // namespace tanist::storage
