#pragma once

#include <span>
#include <string>
#include <vector>

#include "coordination/base/bytes.hpp"
#include "coordination/base/result.hpp"

namespace tanist::storage {

/// One folder of files. `read` may run beside the other calls, which belong to one thread.
/// A power cut may undo any part of a `write` or a `truncate` that was not synced.
class Disk {
 public:
  static constexpr std::size_t whole_file = SIZE_MAX;

  virtual ~Disk() = default;

  /// Sorted by name.
  virtual Result<std::vector<std::string>> list() = 0;

  /// Gives fewer bytes at the end of the file.
  virtual Result<Bytes> read(const std::string& file, std::size_t position, std::size_t size) = 0;

  /// Creates the file if need be.
  virtual Result<> write(const std::string& file, std::size_t position,
                         std::span<const std::string_view> parts) = 0;
  virtual Result<> truncate(const std::string& file, std::size_t size) = 0;

  /// Makes the file's bytes and its name durable.
  virtual Result<> sync(const std::string& file) = 0;

  /// Both are atomic, and durable when they return.
  virtual Result<> rename(const std::string& from, const std::string& to) = 0;
  virtual Result<> remove(const std::string& file) = 0;
};

/// After a power cut the file holds either its old bytes or these.
inline Result<> replace_file(Disk& disk, const std::string& file, std::string_view bytes) {
  const std::string draft = file + ".new";
  TRY(disk.write(draft, 0, {&bytes, 1}));
  TRY(disk.truncate(draft, bytes.size()));
  TRY(disk.sync(draft));
  return disk.rename(draft, file);
}

}  // namespace tanist::storage
