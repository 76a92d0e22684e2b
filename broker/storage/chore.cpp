#include "broker/storage/chore.hpp"

namespace tanist::storage {
namespace {

Result<WasRead> perform(ReadJob job, Disk& disk) {
  auto entries = read_entries(disk, job.stretch);
  TRY(entries);
  return WasRead{std::move(job), std::move(*entries)};
}

Result<Mended> perform(const MendJob& job, Disk& disk) {
  auto pack = write_pack(disk, job.entries);
  if (pack) return Mended{.pack = std::move(*pack)};
  if (pack.error().code != Errc::full) return pack.error();
  Mended mended{};
  for (const Entry& entry : job.entries) mended.still_missing.push_back(entry.position);
  return mended;
}

Result<Inspected> perform(InspectJob, Disk& disk) {
  TRY(disk.size(synced_file));  // The writer would go on marking a file that has been removed.
  const auto ballot = disk.read(ballot_file, 0, Disk::whole_file);
  const auto checkpoint = disk.read(checkpoint_file, 0, Disk::whole_file);
  return Inspected{ballot && parse_ballot(*ballot), checkpoint && parse_checkpoint(*checkpoint)};
}

}  // namespace

Result<ChoreDone> perform(Chore chore, Disk& disk) {
  return std::visit(
      [&](auto& job) -> Result<ChoreDone> {
        auto done = perform(std::move(job), disk);
        TRY(done);
        return {std::move(*done)};
      },
      chore);
}

}  // namespace tanist::storage
