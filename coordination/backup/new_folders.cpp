#include "coordination/backup/new_folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/text.hpp"

namespace tanist::backup {

NewFolders::~NewFolders() {
  for (; !made_.empty(); made_.pop_back()) ::rmdir(made_.back().c_str());
}

Result<> NewFolders::make(const std::filesystem::path& folder) {
  if (folder.native().find('\0') != std::string::npos)
    return fail(Errc::invalid, "{} is not the name of a folder", quote(folder.native()));
  std::filesystem::path so_far;
  for (const std::filesystem::path& part : folder) {
    const std::filesystem::path parent = so_far.empty() ? "." : so_far;
    so_far /= part;
    if (::access(so_far.c_str(), F_OK) == 0) continue;
    const bool is_ours = ::mkdir(so_far.c_str(), 0777) == 0;
    if (is_ours) made_.push_back(so_far);
    // A new folder survives a power cut only once its parent is synced.
    if (is_ours || errno == EEXIST) {
      const Descriptor above(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      if (above && ::fsync(above.get()) == 0) continue;
    }
    const std::string why = system_message(errno);
    return fail(Errc::io, "cannot make the folder {}: {}", printable(so_far.string()), why);
  }
  return {};
}

}  // namespace tanist::backup
