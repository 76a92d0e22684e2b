#include "broker/storage/disk.hpp"

namespace tanist::storage {

Result<> replace_file(Disk& disk, const std::string& file,
                      std::span<const std::string_view> parts) {
  const std::string draft = file + std::string(draft_suffix);
  TRY(disk.truncate(draft, 0));
  if (Result<> written = disk.write(draft, 0, parts); !written) {
    std::ignore = disk.remove(draft);  // On a full disk it would only take more room.
    return written;
  }
  TRY(disk.sync(draft));
  return disk.rename(draft, file);
}

}  // namespace tanist::storage
