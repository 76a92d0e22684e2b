#include <pwd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "client/shm/mapping.hpp"
#include "coordination/base/text.hpp"

namespace tanist {
namespace shm {
namespace {

/// Where `shm_open` keeps its files.
constexpr const char* shm_folder = "/dev/shm";

/// Process ids, by a file's device and inode as /proc/locks spells them.
using LockHolders = std::map<std::string, std::uint32_t>;

/// Trying a ring's lock would tell too, but could turn away a writer that starts just then.
LockHolders read_lock_holders() {
  LockHolders holders;
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    std::string number, kind, enforcement, access, file;
    std::uint32_t pid = 0;
    std::istringstream(line) >> number >> kind >> enforcement >> access >> pid >> file;
    if (kind == "FLOCK" && access == "WRITE") holders[file] = pid;
  }
  return holders;
}

std::optional<std::uint32_t> writer_of(const struct stat& file, const LockHolders& holders) {
  const auto found = holders.find(
      fmt::format("{:02x}:{:02x}:{}", major(file.st_dev), minor(file.st_dev), file.st_ino));
  return found == holders.end() ? std::nullopt : std::optional(found->second);
}

std::string user_name(uid_t id) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4_KiB> buffer{};
  ::getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? printable(found->pw_name) : std::to_string(id);
}

/// As a reader does, it believes what it has read only if the tail has not moved meanwhile.
RingContents contents_of(const Mapping& ring) {
  Header& header = ring.header();
  RingContents contents{.capacity_bytes = ring.capacity()};
  std::uint64_t tail = 0;
  do {
    tail = header.tail;
    const std::uint64_t head = header.head;
    contents.used_bytes = head - tail;
    contents.first_number = ring.record_at(tail).number;
    contents.next_number = ring.record_at(head).number;
    std::atomic_thread_fence(std::memory_order_acquire);
  } while (header.tail != tail);
  if (contents.used_bytes > ring.capacity() || (tail | contents.used_bytes) % 8 != 0 ||
      contents.next_number - contents.first_number > contents.used_bytes / sizeof(Record))
    ring.throw_damaged();
  const Break& last = header.break_at(header.breaks - 1);  // Zeros, before the first.
  contents.lost = last.lost;
  contents.undone = last.undone;
  return contents;
}

RingStatus inspect(const std::string& name, const struct stat& file, const LockHolders& holders) {
  RingStatus ring{.name = printable(name),
                  .owner = user_name(file.st_uid),
                  .mode = file.st_mode & ACCESSPERMS,
                  .file_bytes = static_cast<std::uint64_t>(file.st_size),
                  .writer_pid = writer_of(file, holders)};
  if (!S_ISREG(file.st_mode)) {
    ring.problem = fmt::format("the ring {} is not a regular file", quote(name));
    return ring;
  }
  try {
    ring.contents = contents_of(Mapping::for_inspection(name));
  } catch (const Exception& error) {
    ring.problem = error.kind() == Exception::Kind::unreachable
                       ? fmt::format("the ring {} has not been set up by a writer", quote(name))
                       : error.what();
  }
  return ring;
}

}  // namespace
}  // namespace shm

std::vector<RingStatus> list_rings() try {
  const shm::LockHolders holders = shm::read_lock_holders();
  std::vector<RingStatus> rings;
  for (const auto& entry : std::filesystem::directory_iterator(shm::shm_folder)) {
    const std::string name = entry.path().filename();
    struct stat file {};
    if (name.starts_with(shm::file_prefix) && ::lstat(entry.path().c_str(), &file) == 0)
      rings.push_back(shm::inspect(name.substr(shm::file_prefix.size()), file, holders));
  }
  std::ranges::sort(rings, {}, &RingStatus::name);
  return rings;
} catch (const std::filesystem::filesystem_error& error) {
  throw Exception(Exception::Kind::rejected, fmt::format("the rings in {} cannot be listed: {}",
                                                         shm::shm_folder, error.code().message()));
}

}  // namespace tanist
