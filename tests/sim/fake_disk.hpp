#pragma once

#include <map>
#include <optional>

#include "broker/storage/disk.hpp"
#include "coordination/base/random.hpp"

namespace tanist::sim {

/// A folder in memory, which keeps no more through a power cut than `storage::Disk` promises.
class FakeDisk final : public storage::Disk {
 public:
  Result<std::vector<std::string>> list() override;
  Result<std::size_t> size(const std::string& file) override;
  Result<Bytes> read(const std::string& file, std::size_t position, std::size_t size) override;
  Result<> write(const std::string& file, std::size_t position,
                 std::span<const std::string_view> parts) override;
  Result<> truncate(const std::string& file, std::size_t size) override;
  Result<> sync(const std::string& file) override;
  Result<> rename(const std::string& from, const std::string& to) override;
  Result<> remove(const std::string& file) override;

  /// The next `operations` changes succeed, and all after them fail. Nothing means no failures.
  void fail_after(std::optional<std::uint64_t> operations) { operations_left_ = operations; }

  /// As on Linux, its bytes can still be read, and a later sync succeeds without saving them.
  void fail_next_sync(bool fails) { fails_next_sync_ = fails; }

  /// While it is full, a write that would grow a file stops half way.
  void set_full(bool full) { full_ = full; }
  bool is_full() const { return full_; }
  std::size_t total_bytes() const;

  /// Each file keeps all, none, or a torn part of what was not synced.
  void cut_power(Random& random);

  /// Changes synced bytes behind the broker's back.
  void flip_bit(const std::string& file, std::size_t bit);
  void cut_file(const std::string& file, std::size_t size);

  std::size_t size_of(const std::string& file) const { return files_.at(file).bytes.size(); }

 private:
  struct File {
    std::string bytes;
    std::optional<std::string> synced;  // Nothing if even its name is not durable.
    std::vector<bool> dropped{};        // By a failed sync, until they are written again.
  };

  Result<> operate();

  std::map<std::string, File> files_;
  std::optional<std::uint64_t> operations_left_;
  bool full_ = false;
  bool fails_next_sync_ = false;
};

}  // namespace tanist::sim
