#pragma once

#include <functional>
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
  Result<> sync_folder() override;
  Result<> rename(const std::string& from, const std::string& to) override;
  Result<> remove(const std::string& file) override;

  /// The next `operations` changes succeed, and all after them fail. Nothing means no failures.
  void fail_after(std::optional<std::uint64_t> operations) { operations_left_ = operations; }

  /// Runs `other_thread` once, between two changes, after so many more. Null calls that off.
  void interrupt_after(std::uint64_t operations, std::function<void()> other_thread) {
    interruption_ = {operations, std::move(other_thread)};
  }

  /// As on Linux, its bytes can still be read, and a later sync succeeds without saving them.
  void fail_next_sync(bool fails) { fails_next_sync_ = fails; }

  /// While it is full, a write that would grow a file stops half way.
  void set_full(bool full) { full_ = full; }
  bool is_full() const { return full_; }
  std::size_t total_bytes() const;

  /// Each file keeps all, none, or a torn part of what was not synced. Any creation, renaming or
  /// removal whose folder was not synced may be undone.
  void cut_power(Random& random);

  /// Changes synced bytes behind the broker's back.
  void flip_bit(const std::string& file, std::size_t bit);
  void cut_file(const std::string& file, std::size_t size);

  void lose_file(const std::string& file);
  std::size_t size_of(const std::string& file) const {
    return files_.at(names_.at(file)).bytes.size();
  }

 private:
  using Inode = std::uint64_t;
  using Names = std::map<std::string, Inode>;

  struct File {
    std::string bytes;
    std::string synced;
    std::vector<bool> dropped{};  // By a failed sync, until they are written again.
  };

  /// Creates or renames a file or, with an empty name, removes it.
  struct NameChange {
    std::string to;
    Inode inode;

    void apply_to(Names& names) const;
  };

  Result<> operate();
  File& open(const std::string& file);
  void change_name(NameChange change);
  void sync_names();

  std::map<Inode, File> files_;
  Inode inodes_ = 0;
  Names names_;
  Names synced_names_;
  std::vector<NameChange> unsynced_changes_;
  std::pair<std::uint64_t, std::function<void()>> interruption_;
  std::optional<std::uint64_t> operations_left_;
  bool full_ = false;
  bool fails_next_sync_ = false;
};

}  // namespace tanist::sim
