#include "broker/storage/jobs.hpp"

namespace tanist::storage {
namespace {

Result<> perform(const Cut& cut, Disk& disk) {
  // Lower the mark first, or a power cut would make the missing entries look like damage.
  TRY(mark_synced(disk, cut.kept));
  TRY(disk.sync(synced_file));

  const auto files = disk.list();
  TRY(files);
  for (auto file = files->rbegin(); file != files->rend(); ++file) {
    if (first_index_of(*file) > cut.kept) TRY(disk.remove(*file));
  }
  if (cut.kept == Index{0}) return {};
  const std::string file = segment_file(cut.kept_extent.segment);
  TRY(disk.truncate(file, cut.kept_extent.end));
  return disk.sync(file);
}

Result<> perform(const Run& run, Disk& disk) {
  std::vector<std::string> headers;
  headers.reserve(run.entries.size() + 1);  // `parts` points into it.
  std::vector<std::string_view> parts;

  const bool starts_segment = run.start == segment_header_bytes;
  if (starts_segment) parts.emplace_back(headers.emplace_back(segment_header(run.segment)));
  for (const Entry& entry : run.entries) {
    parts.emplace_back(headers.emplace_back(record_header(entry)));
    parts.push_back(entry.data.view());
  }
  const std::string file = segment_file(run.segment);
  TRY(disk.write(file, starts_segment ? 0 : run.start, parts));
  return disk.sync(file);
}

}  // namespace

Result<> mark_synced(Disk& disk, Index synced) {
  const std::string mark = encode_synced_mark(synced);
  const std::string_view bytes = mark;
  return disk.write(synced_file, 0, {&bytes, 1});
}

Result<> perform(const WriteJob& job, Disk& disk) {
  if (job.ballot) TRY(replace_file(disk, ballot_file, encode_ballot(*job.ballot)));
  if (job.cut) TRY(perform(*job.cut, disk));
  for (const Run& run : job.runs) TRY(perform(run, disk));
  if (job.runs.empty()) return {};
  return mark_synced(disk, job.runs.back().entries.back().position.index);
}

Result<std::vector<Entry>> perform(const ReadJob& job, Disk& disk) {
  const std::string file = segment_file(job.extent.segment);
  const std::size_t size = job.extent.end - job.extent.start;
  const auto bytes = disk.read(file, job.extent.start, size);
  TRY(bytes);

  std::vector<Entry> entries;
  for (std::size_t done = 0; done < size; done += record_size(entries.back())) {
    const Index index = job.first + entries.size();
    auto entry = parse_record(bytes->slice(done), index);
    if (!entry) return fail(Errc::corrupt, "entry {} in {} is damaged", index, file);
    entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace tanist::storage
