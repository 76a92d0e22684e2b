#pragma once

#include "broker/storage/archive.hpp"
#include "broker/storage/chore.hpp"
#include "broker/storage/cold_cache.hpp"
#include "broker/storage/writing.hpp"
#include "coordination/base/units.hpp"

namespace tanist::storage {

/// How a broker's disk is shared out. The shares leave room for a checkpoint and a compaction.
struct DiskBudget {
  std::size_t bytes = 16 * 1024_MiB;

  std::size_t history() const { return bytes / 2; }  // What topics keep.
  std::size_t packs() const { return bytes / 8 * 5; }
  std::size_t log() const { return bytes / 8; }
  std::size_t segment() const { return std::min(bytes / 32, 64_MiB); }
};

struct LogConfig {
  DiskBudget budget;
  std::size_t tail_cache_bytes = 16_MiB;  // Unsynced entries stay in memory even beyond this.
  std::size_t cold_cache_bytes = 8_MiB;
  std::size_t read_ahead_bytes = 256_KiB;
  std::size_t padding_bytes = 256_KiB;
};

/// A data folder as the event loop sees it. It does no I/O: it hands out one write and one chore at
/// a time, and is told when each is done. Whatever is appended during a write goes into the next,
/// which is all there is to group commit.
class Log {
 public:
  /// All of `catalog` is on disk, as is a checkpoint at `checkpoint`.
  Log(LogConfig config, Ballot ballot, Catalog catalog, Index checkpoint);

  const Catalog& catalog() const { return catalog_; }
  Position last() const { return catalog_.last(); }
  Index synced() const { return installing_ ? Index{0} : synced_; }
  std::size_t unsynced_bytes() const { return unsynced_bytes_; }
  std::size_t cached_bytes() const { return tail_bytes_ + cold_.bytes(); }
  bool is_at_rest() const { return !writing_ && !has_changes(); }
  bool has_chore() const { return chore_.has_value(); }

  Index append(Epoch epoch, Bytes data);
  void cut_after(Index kept);

  /// Replaces the log with a checkpoint that it does not reach. No disk work may be under way.
  bool can_install() const { return is_at_rest() && !chore_ && !installing_; }
  void install(Checkpoint checkpoint);

  /// Whether `fetch` will find it, in the log or in the archive.
  bool holds(Position position) const;

  /// Null if the entry must first be read, or mended: ask again after the next chore. The pointer
  /// is good until the log next changes.
  const Entry* fetch(Index index, Reader reader = Reader::replication);

  const Ballot& ballot() const { return ballot_; }
  bool ballot_is_synced() const { return !ballot_changed_ && !writing_ballot_; }
  void set_ballot(const Ballot& ballot);

  std::optional<WriteJob> take_write();
  void on_written();

  Archive& archive() { return archive_; }
  const Archive& archive() const { return archive_; }
  void mend(MendJob job) { mending_ = std::move(job); }
  bool is_mending() const { return mending_ || chore_ == ChoreKind::mend; }

  /// How many of the oldest segments could leave the log. The last of those that are applied stays,
  /// for followers that are a little behind, and so do any after `needed` if there is room.
  std::size_t retirable_segments(Index applied, Index needed) const;

  /// The disk was too full for the last one, or has damaged it since.
  bool owes_checkpoint() const { return owes_checkpoint_; }
  bool owes_compaction() const { return owes_compaction_; }

  // At most one of these for each `on_chore_done`.
  bool can_begin_chore() const { return !chore_ && !installing_; }
  TidyJob begin_tidying(Checkpoint checkpoint, std::vector<Position> live, std::size_t segments);
  InspectJob begin_inspection();
  std::optional<Chore> take_chore(bool may_scrub);

  /// Gives a line for the operator if it found damage. Damage in the log itself is an error.
  Result<std::optional<std::string>> on_chore_done(Result<ChoreDone> outcome);

 private:
  enum class ChoreKind { read, outdated_read, mend, tidy, inspect };

  bool has_changes() const;
  void pad(Run& last_run);
  Index first_in_tail() const { return last().index + 1 - tail_.size(); }
  const Entry& in_tail(Index index) const { return tail_[index - first_in_tail()]; }
  std::optional<Stretch> stretch_from(Index index, Index end) const;
  std::optional<ReadJob> next_read(bool may_scrub);
  Result<std::optional<std::string>> on_read(WasRead read);
  void on_tidied(Tidied tidied);
  std::optional<std::string> on_inspected(Inspected inspected);

  LogConfig config_;
  Catalog catalog_;
  Archive archive_;
  Ballot ballot_;
  bool ballot_changed_ = false;

  Index synced_;
  Index handed_out_;  // Entries up to here are synced, or in the write under way.
  bool must_cut_ = false;
  std::pair<Index, std::size_t> padded_{};  // A segment, and where its zeros end.
  std::optional<Checkpoint> to_install_;
  bool installing_ = false;
  bool writing_ = false;
  bool writing_ballot_ = false;

  std::deque<Entry> tail_;
  std::size_t tail_bytes_ = 0;
  std::size_t unsynced_bytes_ = 0;
  ColdCache cold_;

  std::optional<ChoreKind> chore_;
  std::optional<MendJob> mending_;
  Index saved_checkpoint_;
  Index saving_checkpoint_{};
  bool owes_checkpoint_ = false;
  bool owes_compaction_ = false;
  std::optional<Index> next_scrubbed_;  // In the log. Nothing while it is the packs' turn.
};

}  // namespace tanist::storage
