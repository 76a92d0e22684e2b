#include "broker/server/posix_disk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include <algorithm>
#include <thread>

#include <climits>

#include "coordination/base/text.hpp"
#include "coordination/base/time.hpp"
#include "coordination/base/units.hpp"

namespace tanist::server {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_open_files = 2;
constexpr std::size_t least_dropped_bytes = 4_MiB;
constexpr std::size_t background_piece_bytes = std::size_t{256} << 10U;
constexpr std::size_t staging_bytes = 2_MiB;

/// More than the log's padding, which has to stay cached for the small writes that replace it.
constexpr std::size_t least_direct_bytes = 384_KiB;

constexpr Duration descriptor_retry = 10ms;

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// A new folder survives a power cut only once its parent is synced.
bool create_durably(const fs::path& folder) {
  if (::access(folder.c_str(), F_OK) == 0) return true;
  if (!create_durably(folder.parent_path())) return false;
  if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return false;
  return ::fsync(open_folder(folder.parent_path()).get()) == 0;
}

/// Reads parts as one string.
class Gather {
 public:
  explicit Gather(std::span<const std::string_view> parts) : parts_(parts) {}

  void copy_next(char* to, std::size_t size) {
    while (size > 0) {
      const std::size_t copied = parts_.front().copy(to, size, done_);
      to += copied;
      size -= copied;
      done_ += copied;
      if (done_ < parts_.front().size()) continue;
      parts_ = parts_.subspan(1);
      done_ = 0;
    }
  }

 private:
  std::span<const std::string_view> parts_;
  std::size_t done_ = 0;  // Of the first part.
};

}  // namespace

Result<PosixDisk> PosixDisk::open(const fs::path& folder) {
  Descriptor descriptor = create_durably(fs::absolute(folder)) ? open_folder(folder) : Descriptor();
  if (descriptor && ::flock(descriptor.get(), LOCK_EX | LOCK_NB) == 0) {
    return PosixDisk(folder, std::move(descriptor));
  }
  const int error = errno;
  if (error == EWOULDBLOCK) {
    return fail(Errc::refused, "the data folder {} is in use by another broker", folder.string());
  }
  return fail(Errc::io, "cannot open the data folder {}: {}", folder.string(),
              system_message(error));
}

Error PosixDisk::failure(std::string_view action, const std::string& file) const {
  const int error = errno;
  // A sync that fails may have dropped the bytes, so it can never simply be tried again.
  const bool full = (error == ENOSPC || error == EDQUOT) && action != "sync";
  const Errc code = error == ENOENT ? Errc::corrupt : full ? Errc::full : Errc::io;
  return fail(code, "cannot {} {}: {}", action, (folder_ / file).string(), system_message(error));
}

PosixDisk PosixDisk::for_another_thread() const {
  PosixDisk disk(folder_, Descriptor(::fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0)));
  disk.waits_for_descriptors_ = waits_for_descriptors_;
  disk.piece_bytes_ = background_piece_bytes;
  return disk;
}

Descriptor PosixDisk::open_file(const std::string& file, int flags) const {
  for (;; std::this_thread::sleep_for(descriptor_retry)) {
    Descriptor opened(::openat(descriptor_.get(), file.c_str(), flags | O_CLOEXEC, 0666));
    if (opened || (errno != EMFILE && errno != ENFILE) || !*waits_for_descriptors_) return opened;
  }
}

std::size_t PosixDisk::free_bytes() const {
  struct statvfs status {};
  if (::fstatvfs(descriptor_.get(), &status) != 0 || status.f_blocks == 0) return SIZE_MAX;
  return status.f_bavail * status.f_frsize;
}

Result<> PosixDisk::allocate(const std::string& file, std::size_t size) {
  const auto opened = open_for_writing(file);
  TRY(opened);
  errno = ::posix_fallocate((*opened)->descriptor.get(), 0, static_cast<off_t>(size));
  return errno == 0 ? Result<>() : failure("write", file);
}

void PosixDisk::drop_cache() {
  for (auto& [name, file] : open_files_) {
    if (file.last_written_at < file.cached_from + least_dropped_bytes) continue;
    file.cached_from = file.last_written_at;
    ::posix_fadvise(file.descriptor.get(), 0, static_cast<off_t>(file.cached_from),
                    POSIX_FADV_DONTNEED);
  }
}

Result<std::size_t> PosixDisk::size(const std::string& file) {
  struct stat status {};
  if (::fstatat(descriptor_.get(), file.c_str(), &status, 0) != 0) return failure("read", file);
  return static_cast<std::size_t>(status.st_size);
}

Result<std::vector<std::string>> PosixDisk::list() {
  // Not by its path, at which there may be another folder by now.
  Descriptor opened = open_file(".", O_RDONLY | O_DIRECTORY);
  DIR* const folder = opened ? ::fdopendir(opened.get()) : nullptr;
  if (folder == nullptr) return failure("list", "");
  opened.release();
  const std::unique_ptr<DIR, int (*)(DIR*)> closer(folder, ::closedir);
  std::vector<std::string> names;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
  for (const dirent* entry = nullptr; errno = 0, (entry = ::readdir(folder)) != nullptr;) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return failure("list", "");
  std::ranges::sort(names);
  return names;
}

Result<Bytes> PosixDisk::read(const std::string& file, std::size_t position, std::size_t size) {
  const Descriptor opened = open_file(file, O_RDONLY);
  struct stat status {};
  if (!opened || ::fstat(opened.get(), &status) != 0) return failure("read", file);
  const auto file_size = static_cast<std::size_t>(status.st_size);
  std::string bytes(std::min(size, file_size - std::min(position, file_size)), '\0');

  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t got = ::pread(opened.get(), bytes.data() + done, bytes.size() - done,
                                static_cast<off_t>(position + done));
    if (got < 0 && errno != EINTR) return failure("read", file);
    if (got == 0) bytes.resize(done);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return Bytes(std::move(bytes));
}

Result<PosixDisk::OpenFile*> PosixDisk::open_for_writing(const std::string& file) {
  if (const auto found = open_files_.find(file); found != open_files_.end()) return &found->second;
  // Names sort with the oldest segment first, which is the one that we are done with.
  if (open_files_.size() == max_open_files) open_files_.erase(open_files_.begin());
  Descriptor opened = open_file(file, O_WRONLY | O_CREAT);
  if (!opened) return failure("write", file);
  return &(open_files_[file] = OpenFile{std::move(opened)});
}

Result<> PosixDisk::write(const std::string& file, std::size_t position,
                          std::span<const std::string_view> parts) {
  const auto opened = open_for_writing(file);
  TRY(opened);
  (*opened)->last_written_at = position;
  const int descriptor = (*opened)->descriptor.get();
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  if (bypasses_cache_ && size >= least_direct_bytes)
    return write_directly(file, descriptor, position, parts, size);

  std::vector<iovec> piece;
  std::size_t bytes = 0;
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const std::size_t taken = std::min(part.size(), piece_bytes_ - bytes);
      piece.push_back({const_cast<char*>(part.data()), taken});
      part.remove_prefix(taken);
      bytes += taken;
      if (bytes < piece_bytes_) continue;
      TRY(write_all(file, descriptor, position, piece));
      constexpr unsigned and_wait = SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
      if (::sync_file_range(descriptor, static_cast<off_t>(position), static_cast<off_t>(bytes),
                            and_wait) != 0 &&
          errno != ENOSYS)
        return failure("write", file);
      position += std::exchange(bytes, 0);
      piece.clear();
    }
  }
  return write_all(file, descriptor, position, piece);
}

/// The ends that fill no block go through the cache. So no byte outside the range is written, and
/// the sync that follows makes all of it durable, as it does any write.
Result<> PosixDisk::write_directly(const std::string& file, int descriptor, std::size_t position,
                                   std::span<const std::string_view> parts, std::size_t size) {
  constexpr std::size_t block = sizeof(Block);
  staging_.resize(staging_bytes / block);
  char* const staged = reinterpret_cast<char*>(staging_.data());
  for (Gather source(parts); size > 0;) {
    const bool is_whole = position % block == 0 && size >= block;
    const std::size_t bytes = is_whole ? std::min(size - size % block, staging_bytes)
                                       : std::min(size, block - position % block);
    source.copy_next(staged, bytes);
    iovec piece{staged, bytes};
    ssize_t written = 0;
    if (is_whole && ::fcntl(descriptor, F_SETFL, O_DIRECT) == 0) {
      written = ::pwritev(descriptor, &piece, 1, static_cast<off_t>(position));
      const int error = errno;
      CHECK(::fcntl(descriptor, F_SETFL, 0) == 0);
      errno = error;
      // With EINVAL the device wants larger blocks.
      if (written < 0 && error != EINVAL && error != EINTR) return failure("write", file);
    }
    if (const auto done = static_cast<std::size_t>(std::max<ssize_t>(written, 0)); done < bytes) {
      piece = {staged + done, bytes - done};
      TRY(write_all(file, descriptor, position + done, {&piece, 1}));
    }
    position += bytes;
    size -= bytes;
  }
  return {};
}

Result<> PosixDisk::write_all(const std::string& file, int descriptor, std::size_t position,
                              std::span<iovec> left) const {
  while (!left.empty()) {
    const auto count = static_cast<int>(std::min<std::size_t>(left.size(), IOV_MAX));
    const ssize_t result = ::pwritev(descriptor, left.data(), count, static_cast<off_t>(position));
    if (result < 0 && errno != EINTR) return failure("write", file);

    auto written = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
    position += written;
    for (; !left.empty() && written >= left.front().iov_len; left = left.subspan(1)) {
      written -= left.front().iov_len;
    }
    if (left.empty()) break;
    left.front() = {static_cast<char*>(left.front().iov_base) + written,
                    left.front().iov_len - written};
  }
  return {};
}

Result<> PosixDisk::truncate(const std::string& file, std::size_t size) {
  const auto opened = open_for_writing(file);
  TRY(opened);
  if (::ftruncate((*opened)->descriptor.get(), static_cast<off_t>(size)) == 0) return {};
  return failure("truncate", file);
}

Result<> PosixDisk::sync(const std::string& file) {
  const auto opened = open_for_writing(file);
  TRY(opened);
  if (::fdatasync((*opened)->descriptor.get()) != 0) return failure("sync", file);
  // A file that was removed takes writes as before, and loses them all when it is closed (P1).
  struct statx status {};
  if (::statx((*opened)->descriptor.get(), "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 &&
      status.stx_nlink == 0) {
    return fail(Errc::corrupt, "{} has been removed", (folder_ / file).string());
  }
  return std::exchange((*opened)->name_is_synced, true) ? Result<>() : sync_folder();
}

Result<> PosixDisk::sync_folder() {
  if (::fsync(descriptor_.get()) != 0) return failure("sync", "");
  return {};
}

Result<> PosixDisk::rename(const std::string& from, const std::string& to) {
  open_files_.erase(from);
  open_files_.erase(to);
  if (::renameat(descriptor_.get(), from.c_str(), descriptor_.get(), to.c_str()) != 0) {
    return failure("rename", from);
  }
  return sync_folder();
}

Result<> PosixDisk::remove(const std::string& file) {
  open_files_.erase(file);
  if (::unlinkat(descriptor_.get(), file.c_str(), 0) != 0) return failure("remove", file);
  return sync_folder();
}

}  // namespace tanist::server
