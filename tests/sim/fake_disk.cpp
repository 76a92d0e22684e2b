#include "tests/sim/fake_disk.hpp"

#include <algorithm>

namespace tanist::sim {
namespace {

Error missing(const std::string& file) { return fail(Errc::io, "{} does not exist", file); }

/// Some stretch of the new bytes never reached the disk, and the file may end anywhere after that.
std::string tear(const std::string& synced, std::string bytes, Random& random) {
  const auto same =
      static_cast<std::size_t>(std::ranges::mismatch(synced, bytes).in2 - bytes.begin());
  const std::size_t start = same + random.below(bytes.size() - same + 1);
  const std::size_t end = start + random.below(bytes.size() - start + 1);
  for (std::size_t at = start; at < end; ++at) bytes[at] = at < synced.size() ? synced[at] : '\0';
  if (start >= synced.size()) bytes.resize(start + random.below(bytes.size() - start + 1));
  return bytes;
}

}  // namespace

Result<> FakeDisk::operate() {
  if (operations_left_ == 0U) return fail(Errc::io, "the disk has failed");
  if (operations_left_) --*operations_left_;
  return {};
}

Result<std::vector<std::string>> FakeDisk::list() {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, file] : files_) names.push_back(name);
  return names;
}

Result<std::size_t> FakeDisk::size(const std::string& file) {
  if (!files_.contains(file)) return missing(file);
  return size_of(file);
}

std::size_t FakeDisk::total_bytes() const {
  std::size_t total = 0;
  for (const auto& [name, file] : files_) total += file.bytes.size();
  return total;
}

Result<Bytes> FakeDisk::read(const std::string& file, std::size_t position, std::size_t size) {
  if (!files_.contains(file)) return missing(file);
  const std::string& bytes = files_.at(file).bytes;
  return Bytes(bytes.substr(std::min(position, bytes.size()), size));
}

Result<> FakeDisk::write(const std::string& file, std::size_t position,
                         std::span<const std::string_view> parts) {
  TRY(operate());
  std::string& bytes = files_[file].bytes;
  for (const std::string_view part : parts) {
    bytes.resize(std::max(bytes.size(), position));
    if (full_ && position + part.size() > bytes.size()) {
      bytes.replace(position, part.size() / 2, part.substr(0, part.size() / 2));
      return fail(Errc::full, "the disk is full");
    }
    bytes.replace(position, part.size(), part);
    std::vector<bool>& dropped = files_[file].dropped;
    for (std::size_t at = position; at < std::min(position + part.size(), dropped.size()); ++at)
      dropped[at] = false;
    position += part.size();
  }
  return {};
}

Result<> FakeDisk::truncate(const std::string& file, std::size_t size) {
  TRY(operate());
  files_[file].bytes.resize(size);
  return {};
}

Result<> FakeDisk::sync(const std::string& file) {
  TRY(operate());
  File& synced = files_[file];
  std::vector<bool>& dropped = synced.dropped;
  if (std::exchange(fails_next_sync_, false)) {
    dropped.resize(synced.synced.value_or("").size());
    dropped.resize(synced.bytes.size(), true);
    return fail(Errc::io, "the sync has failed");
  }
  synced.synced = synced.bytes;
  for (std::size_t at = 0; at < std::min(dropped.size(), synced.bytes.size()); ++at) {
    if (dropped[at]) (*synced.synced)[at] = '\0';
  }
  return {};
}

Result<> FakeDisk::rename(const std::string& from, const std::string& to) {
  TRY(operate());
  const auto moved = files_.extract(from);
  if (!moved) return missing(from);
  files_[to] = {moved.mapped().bytes, moved.mapped().synced.value_or("")};
  return {};
}

Result<> FakeDisk::remove(const std::string& file) {
  TRY(operate());
  return files_.erase(file) > 0 ? Result<>() : missing(file);
}

void FakeDisk::cut_power(Random& random) {
  std::erase_if(files_,
                [&](const auto& named) { return !named.second.synced && random.below(2) == 0; });
  for (auto& [name, file] : files_) {
    const std::string synced = file.synced.value_or("");
    const std::uint64_t luck = std::exchange(file.dropped, {}).empty() ? random.below(4) : 0;
    if (luck <= 1) file.bytes = synced;
    if (luck == 2) file.bytes = tear(synced, file.bytes, random);
    file.synced = file.bytes;
  }
}

void FakeDisk::flip_bit(const std::string& file, std::size_t bit) {
  File& damaged = files_.at(file);
  const auto flip = [bit](std::string& bytes) {
    if (bit / 8 < bytes.size())
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << (bit % 8)));
  };
  flip(damaged.bytes);
  if (damaged.synced) flip(*damaged.synced);
}

void FakeDisk::cut_file(const std::string& file, std::size_t size) {
  File& damaged = files_.at(file);
  damaged.bytes.resize(size);
  damaged.synced = damaged.bytes;
}

}  // namespace tanist::sim
