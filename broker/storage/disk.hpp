#pragma once

#include <span>
#include <string>
#include <vector>

#include "coordination/base/bytes.hpp"
#include "coordination/base/result.hpp"

namespace tanist::storage {

/// One folder of files. One thread uses an object; threads that share a folder each have their own.
/// Any change can fail with `Errc::full`, and may then be made again. A file that is missing, or
/// was removed while it was being written, gives `Errc::corrupt`. A power cut may undo any part of
/// a `write` or a `truncate` that was not synced.
class Disk {
 public:
  static constexpr std::size_t whole_file = SIZE_MAX;

  virtual ~Disk() = default;

  /// Sorted by name.
  virtual Result<std::vector<std::string>> list() = 0;

  virtual Result<std::size_t> size(const std::string& file) = 0;

  /// Gives fewer bytes at the end of the file.
  virtual Result<Bytes> read(const std::string& file, std::size_t position, std::size_t size) = 0;

  /// Both create the file if need be.
  virtual Result<> write(const std::string& file, std::size_t position,
                         std::span<const std::string_view> parts) = 0;
  virtual Result<> truncate(const std::string& file, std::size_t size) = 0;

  /// Makes the file's bytes and its name durable.
  virtual Result<> sync(const std::string& file) = 0;

  /// Makes every file's name durable.
  virtual Result<> sync_folder() = 0;

  /// Both are atomic, and durable when they return.
  virtual Result<> rename(const std::string& from, const std::string& to) = 0;
  virtual Result<> remove(const std::string& file) = 0;
};

/// For bytes that only save time later, and so can be left out of a full disk.
inline Result<> write_if_room(Disk& disk, const std::string& file, std::size_t position,
                              std::string_view bytes) {
  Result<> written = disk.write(file, position, {&bytes, 1});
  return written || written.error().code == Errc::full ? Result<>() : written;
}

constexpr std::string_view draft_suffix = ".new";

/// After a power cut the file holds either its old bytes or these.
Result<> replace_file(Disk& disk, const std::string& file, std::span<const std::string_view> parts);

inline Result<> replace_file(Disk& disk, const std::string& file, std::string_view bytes) {
  return replace_file(disk, file, {&bytes, 1});
}

}  // namespace tanist::storage
