#pragma once

#include <functional>

#include "broker/storage/format.hpp"
#include "broker/topics/deletions.hpp"
#include "broker/topics/history.hpp"
#include "broker/topics/metadata.hpp"
#include "broker/topics/timeline.hpp"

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

/// `epoch_starts` are those of a log that has the entry.
Position position_in(const std::vector<wire::EpochStart>& epoch_starts, Index index);

/// Everything that the committed log says, up to `applied()`.
class State {
 public:
  using Histories = IndexedMap<History>;

  static Result<State> restore(const storage::Checkpoint& checkpoint);
  storage::Checkpoint snapshot() const;

  /// `entry` is the one after `applied()`.
  Result<Change> apply(const storage::Entry& entry);

  /// This broker has indexed the batches up to `entry`. It is no change of the replicated state.
  void unlist_through(Index entry);

  /// Every kept batch after this entry is listed.
  Index listed_after() const { return listed_after_; }

  // For a restore, which changes the state without an entry, and in the same way on every broker.

  /// This is where history is trimmed. The disk space comes back at a later compaction.
  void trim(const Trim& trim);

  /// The handovers count as the next entry's, so that a reader of this state is told of them.
  void end_claims();

  Index applied() const { return applied_.index; }
  Position last() const { return applied_; }

  /// There is none at level 1.
  const std::optional<wire::Configuration>& configuration() const { return configuration_; }
  Level level() const { return configuration_ ? configuration_->level : Level::one; }

  /// Of an entry that has been applied.
  Position position_at(Index index) const { return position_in(epoch_starts_, index); }
  const std::vector<wire::EpochStart>& epoch_starts() const { return epoch_starts_; }

  bool has_just_begun_epoch() const {
    return !epoch_starts_.empty() && epoch_starts_.back().index == applied();
  }

  /// For a reader of this state to keep.
  wire::Lineage lineage() const;

  /// The last entry that this log shares with the reader's. If their histories have never parted,
  /// that is at least `lineage.seen`. It is 0 if they share none of the lineage's epochs.
  Index last_shared_with(const wire::Lineage& lineage) const;

  const Metadata& metadata() const { return metadata_; }
  const Histories& histories() const { return histories_; }
  const History& history_of(std::string_view topic) const;
  const Deletions& deletions() const { return deletions_; }
  const Timeline& timeline() const { return timeline_; }

  /// Of all the topics together.
  Usage usage() const { return usage_; }

  /// What counts against the disk budget. At level 1 a batch also takes room in a record's header,
  /// a pack's footer and the checkpoint.
  std::uint64_t disk_bytes(Usage usage) const {
    return usage.bytes + (level() == Level::one ? 256 * usage.batches : 0);
  }

  /// Rises with each batch that a topic lets go of.
  std::uint64_t freed_bytes() const { return freed_bytes_; }

  Position position_of(const Batch& batch) const { return position_at(batch.entry); }
  std::vector<Position> listed_entries() const;

  /// What a new reader may have. The limit by count holds at once, ahead of the trim that follows,
  /// and spares the last key message, what is held, and all after either.
  Span readable_span(const std::string& topic, const wire::Retention& defaults) const;

  /// A pattern with a wildcard gives the topics that have had a message; any other, itself.
  std::vector<std::string> topics_matching(const std::string& pattern) const;

  /// Where a new reader of the topic begins. A start that needs a search must be an offset by now.
  wire::Opening opening_of(const std::string& topic, wire::Start start,
                           const wire::Retention& defaults) const {
    return opening_within(topic, start, readable_span(topic, defaults));
  }
  wire::Opening opening_within(const std::string& topic, wire::Start start, Span kept) const;

 private:
  Result<Change> configure(const Bytes& data);
  void note_deletion(const std::string& name);
  Result<Change> advance_relay(AdvanceRelay command);
  Change store(StoreBatch batch, std::size_t entry_bytes);

  Position applied_;
  std::vector<wire::EpochStart> epoch_starts_;
  std::optional<wire::Configuration> configuration_;
  Metadata metadata_;
  Histories histories_;  // Of the topics that have had a message.
  Deletions deletions_;
  Timeline timeline_;
  Index listed_after_{};
  Usage usage_;
  std::uint64_t freed_bytes_ = 0;
};

/// Goes through the topics that `State::topics_matching` gives, a slice at a time. It meets those
/// that are made meanwhile only if their names sort after the last that it has passed.
class TopicScan {
 public:
  explicit TopicScan(std::string pattern, std::string after = "")
      : pattern_(std::move(pattern)), after_(std::move(after)) {}

  /// Spends one of `steps` on each topic that it looks at. Returns whether it is done.
  bool advance(const State& state, std::size_t& steps,
               const std::function<void(const std::string&)>& visit);
  const std::string& after() const { return after_; }

 private:
  std::string pattern_;
  std::string after_;
  bool is_done_ = false;
};

}  // namespace tanist::topics
