#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <map>
#include <memory>

#include "broker/storage/disk.hpp"
#include "coordination/base/descriptor.hpp"

namespace tanist::server {

/// A real folder, locked against any other broker for as long as this object lives.
class PosixDisk final : public storage::Disk {
 public:
  /// Creates the folder if need be.
  static Result<PosixDisk> open(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const { return folder_; }

  /// It shares the lock. It sends a large write to the device a piece at a time, so that no sync of
  /// the log waits behind all of it.
  PosixDisk for_another_thread() const;

  /// While this is set, a thread that can open no more files waits until it can, as for a disk that
  /// has stalled. It holds for all that share the lock. Any thread.
  void wait_for_descriptors(bool waits) { *waits_for_descriptors_ = waits; }

  /// As many as can be, if the system does not say.
  std::size_t free_bytes() const;
  Result<> allocate(const std::string& file, std::size_t size);

  /// For bytes that nobody will read soon. While this is set, a large write goes past the page
  /// cache if the file system can do that, which takes a fraction of the processor time.
  void bypass_cache(bool bypasses) { bypasses_cache_ = bypasses; }

  /// Lets the system reuse the memory that caches what was written before the latest writes.
  void drop_cache();

  Result<std::vector<std::string>> list() override;
  Result<std::size_t> size(const std::string& file) override;
  Result<Bytes> read(const std::string& file, std::size_t position, std::size_t size) override;
  Result<> write(const std::string& file, std::size_t position,
                 std::span<const std::string_view> parts) override;
  Result<> truncate(const std::string& file, std::size_t size) override;
  Result<> sync(const std::string& file) override;
  Result<> sync_folder() override;
  Result<> rename(const std::string& from, const std::string& to) override;
  Result<> remove(const std::string& file) override;

 private:
  /// A direct write takes whole blocks, which are aligned both in memory and in the file.
  struct alignas(4096) Block {
    std::array<char, 4096> bytes;
  };

  struct OpenFile {
    Descriptor descriptor;
    bool name_is_synced = false;
    std::size_t last_written_at = 0;
    std::size_t cached_from = 0;
  };

  PosixDisk(std::filesystem::path folder, Descriptor descriptor)
      : folder_(std::move(folder)), descriptor_(std::move(descriptor)) {}

  Descriptor open_file(const std::string& file, int flags) const;
  Result<OpenFile*> open_for_writing(const std::string& file);
  Result<> write_directly(const std::string& file, int descriptor, std::size_t position,
                          std::span<const std::string_view> parts, std::size_t size);
  Result<> write_all(const std::string& file, int descriptor, std::size_t position,
                     std::span<iovec> left) const;
  Error failure(std::string_view action, const std::string& file) const;

  std::filesystem::path folder_;
  Descriptor descriptor_;
  std::shared_ptr<std::atomic<bool>> waits_for_descriptors_ = std::make_shared<std::atomic<bool>>();
  std::size_t piece_bytes_ = SIZE_MAX;
  bool bypasses_cache_ = false;
  std::vector<Block> staging_;                  // For direct writes.
  std::map<std::string, OpenFile> open_files_;  // The last segment and the mark, mostly.
};

}  // namespace tanist::server
