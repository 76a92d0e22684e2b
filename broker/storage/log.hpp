#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "broker/storage/jobs.hpp"
#include "coordination/base/units.hpp"

namespace tanist::storage {

struct LogConfig {
  std::size_t segment_bytes = 64_MiB;     // A new segment begins once the last has this many.
  std::size_t tail_cache_bytes = 16_MiB;  // Unsynced entries stay in memory even beyond this.
  std::size_t cold_cache_bytes = 8_MiB;
  std::size_t read_ahead_bytes = 256_KiB;
};

/// The log and the ballot as the event loop sees them. It does no I/O: it hands out one write and
/// one read at a time, and is told when each is done. Whatever is appended during a write goes
/// into the next, which is all there is to group commit.
class Log {
 public:
  /// All of `catalog` is on disk.
  Log(LogConfig config, Ballot ballot, Catalog catalog);

  const Catalog& catalog() const { return catalog_; }
  Position last() const { return catalog_.last(); }
  Index synced() const { return synced_; }
  std::size_t unsynced_bytes() const { return unsynced_bytes_; }

  Index append(Epoch epoch, Bytes data);
  void cut_after(Index kept);

  /// Null if the entry must first be read from disk: ask again after `on_read`. The pointer is
  /// good until the log next changes.
  const Entry* fetch(Index index);

  const Ballot& ballot() const { return ballot_; }
  bool ballot_is_synced() const { return !ballot_changed_ && !(writing_ && writing_->has_ballot); }
  void set_ballot(const Ballot& ballot);

  std::optional<WriteJob> take_write();
  void on_written();

  std::optional<ReadJob> take_read();
  Result<> on_read(Result<std::vector<Entry>> entries);

 private:
  struct Writing {
    bool has_ballot;
  };
  struct Reading {
    bool outdated = false;  // The log was cut meanwhile.
  };
  struct ColdRun {
    std::vector<Entry> entries;
    std::size_t bytes;
  };

  Index first_in_tail() const { return last().index + 1 - tail_.size(); }
  const Entry& in_tail(Index index) const { return tail_[index - first_in_tail()]; }
  const Entry* find_cold(Index index) const;

  LogConfig config_;
  Catalog catalog_;
  Ballot ballot_;
  bool ballot_changed_ = false;

  Index synced_;
  Index handed_out_;  // Entries up to here are synced, or in the write under way.
  bool must_cut_ = false;
  std::optional<Writing> writing_;

  std::deque<Entry> tail_;
  std::size_t tail_bytes_ = 0;
  std::size_t unsynced_bytes_ = 0;

  std::deque<Index> wanted_;  // At most `max_wanted`; a reader that finds it full asks again.
  std::optional<Reading> reading_;
  std::deque<ColdRun> cold_;
  std::size_t cold_bytes_ = 0;
};

}  // namespace tanist::storage
