#pragma once

#include "broker/storage/format.hpp"
#include "broker/topics/deletions.hpp"
#include "broker/topics/history.hpp"
#include "broker/topics/metadata.hpp"

namespace tanist::topics {

/// What applying one entry did, for those who serve clients.
struct Change {
  enum class Kind { none, messages, claims } kind = Kind::none;
  Target target;
  std::uint32_t messages = 0;  // That it stored,
  std::size_t bytes = 0;       // and the size of their batch.

  /// The topic whose claims it changed, or null.
  const std::string* reranked_topic() const {
    return kind == Kind::claims ? std::get_if<std::string>(&target) : nullptr;
  }
};

/// What the topics keep, together.
struct Usage {
  std::uint64_t bytes = 0;
  std::uint64_t batches = 0;

  /// A batch also takes room in a record's header, a pack's footer and the checkpoint.
  std::uint64_t disk_bytes() const { return bytes + 256 * batches; }
};

/// Everything that the committed log says, up to `applied()`.
class State {
 public:
  using Histories = std::map<std::string, History, std::less<>>;

  static Result<State> restore(const storage::Checkpoint& checkpoint);
  storage::Checkpoint snapshot() const;

  /// `entry` is the one after `applied()`.
  Result<Change> apply(const storage::Entry& entry);

  // For a restore, which changes the state without an entry, and in the same way on every broker.

  /// Each topic lets go of those of its batches that are listed, by index, and of all before them.
  void trim_through(const std::vector<Position>& batches);

  /// The handovers count as the next entry's, so that a reader of this state is told of them.
  void end_claims();

  Index applied() const { return applied_.index; }
  Position last() const { return applied_; }

  /// There is none at level 1.
  const std::optional<wire::Configuration>& configuration() const { return configuration_; }
  Level level() const { return configuration_ ? configuration_->level : Level::one; }

  /// Of an entry that has been applied.
  Position position_at(Index index) const;

  /// For a reader of this state to keep.
  wire::Lineage lineage() const;

  /// The last entry that this log shares with the reader's. If their histories have never parted,
  /// that is at least `lineage.seen`. It is 0 if they share none of the lineage's epochs.
  Index last_shared_with(const wire::Lineage& lineage) const;

  const Metadata& metadata() const { return metadata_; }
  const Histories& histories() const { return histories_; }
  const History& history_of(std::string_view topic) const;
  const Deletions& deletions() const { return deletions_; }
  Usage usage() const { return usage_; }

  /// Rises with each batch that a topic lets go of.
  std::uint64_t freed_bytes() const { return freed_bytes_; }

  Position position_of(const Batch& batch) const { return position_at(batch.entry); }
  std::vector<Position> kept_entries() const;

  /// What a new reader may have. The limit by count holds at once, ahead of the trim that follows,
  /// and spares the last key message and all after it.
  Span readable_span(std::string_view topic, const wire::Retention& defaults) const;

  /// A pattern with a wildcard gives the topics that have had a message; any other, itself.
  std::vector<std::string> topics_matching(const std::string& pattern) const;

  /// Where a new reader of the topic begins.
  wire::Opening opening_of(const std::string& topic, wire::Start start,
                           const wire::Retention& defaults) const;

 private:
  Result<Change> configure(const Bytes& data);
  void note_deletion(const std::string& name);
  void trim(const std::string& topic, Offset first);

  Position applied_;
  std::vector<wire::EpochStart> epoch_starts_;
  std::optional<wire::Configuration> configuration_;
  Metadata metadata_;
  Histories histories_;  // Of the topics that have had a message.
  Deletions deletions_;
  Usage usage_;
  std::uint64_t freed_bytes_ = 0;
};

}  // namespace tanist::topics
