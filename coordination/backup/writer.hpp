#pragma once

#include <set>

#include "coordination/backup/folder.hpp"
#include "coordination/base/units.hpp"

namespace tanist::backup {

/// Makes the next backup in a folder. It never changes a file that the manifest names, and replaces
/// the manifest in one step. So whatever happens to it, the folder holds the earlier backup or the
/// new one. Without `commit`, it removes its files again.
class Writer {
 public:
  static constexpr std::size_t file_bytes = 64_MiB;

  /// Called for each batch during long work on the folder. It may throw.
  using Tick = std::function<void()>;

  explicit Writer(Folder folder) : folder_(std::move(folder)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// Refuses a folder with a damaged manifest, or with other files and no backup.
  Result<> open();

  /// Of the log that the batches which it holds come from. Empty at first, in a new folder.
  const wire::Lineage& lineage() const { return source_.lineage; }

  /// Moves on to another image, whose batches are by index. `shared` is the last entry that its log
  /// shares with `lineage()`. Gives the batches that the folder lacks. An image of another history
  /// is refused.
  Result<std::vector<KeptBatch>> follow(const Image& image, Index shared, const Tick& tick);

  Result<> add(Position position, std::string_view data);

  /// How much it holds of the image's batches.
  std::uint64_t held_bytes() const { return held_bytes_; }

  /// Fills in the manifest's batches, and makes it the folder's backup.
  Result<> commit(Manifest& manifest, const Tick& tick);

 private:
  Result<> drop_damaged(const Tick& tick);
  Result<> compact(const Tick& tick);
  Result<StoredBatch> append(Position position, std::string_view data);
  Result<> write_buffer();
  Result<> close_file();
  Result<> write_manifest(const Manifest& manifest);
  void remove_unnamed_files() const;

  Folder folder_;
  Source source_{};
  std::vector<StoredBatch> held_;
  std::uint64_t held_bytes_ = 0;
  std::set<FileId> named_files_;  // By the manifest that is in the folder.
  bool has_begun_ = false;        // Until then it must change nothing.

  FileId file_id_{};  // The highest that has been used.
  Descriptor file_;
  std::size_t file_size_ = 0;
  std::string buffer_;  // The end of `file_`.
};

}  // namespace tanist::backup
