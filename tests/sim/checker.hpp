#pragma once

#include <map>
#include <set>
#include <stdexcept>

#include "broker/node/node.hpp"
#include "client/src/core/events.hpp"
#include "tests/sim/job_checker.hpp"
#include "tests/sim/relay_checker.hpp"

namespace tanist::sim {

struct BrokenPromise : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw BrokenPromise(fmt::format(format, std::forward<Args>(args)...));
}

/// Sees all that every process does, and throws as soon as a promise is broken. It follows the
/// committed log with a model of its own, so it does not take the metadata's word.
class Checker {
 public:
  /// A rogue client keeps to topics that begin so. Its own messages and claims are promised
  /// nothing.
  static constexpr std::string_view junk = "junk/";

  /// Idempotent messages keep to topics that begin so.
  static constexpr std::string_view once = "once/";

  /// The only pattern for which limits are set.
  static constexpr std::string_view limited_pattern = "a/#";

  std::size_t max_message_bytes = SIZE_MAX;
  wire::Configuration configuration;  // The last that is committed.
  std::set<BrokerId> old_brokers;     // They run Tanist 0.1.
  JobChecker jobs;
  RelayChecker relays;

  // From brokers.
  void on_vote(BrokerId voter, BrokerId candidate, Epoch epoch) {
    votes_[{epoch, candidate}].insert(voter);
  }
  void on_leading(BrokerId broker, Epoch epoch, const wire::Configuration& in_force);
  void on_write(const storage::WriteJob& job);
  void on_applied(Position position);
  void on_checkpoint(const storage::Checkpoint& checkpoint);

  /// A broker starts from the checkpoint, and so knows nothing that is not in it.
  void on_restored(const storage::Checkpoint& checkpoint);

  /// The leader knew of a disk that had to be written and was full, when it made this entry.
  void on_full_disk(Position entry) { made_on_full_disk_.insert(entry); }

  // From clients. Every payload is different.
  void on_published(const std::string& payload, const std::string& publisher, bool gapless);
  /// Gives the payload, which is the same whichever client publishes the message.
  std::string on_published_once(const std::string& topic, wire::ProducerSequence message);
  bool has_passed(const std::string& topic, wire::ProducerSequence message) const;

  /// `position` is the message's among those that are settled together.
  void on_settled(const std::string& topic, const std::string& payload,
                  const client::Settled& settled, std::uint64_t position);

  /// Gives the entry that holds the message.
  Index on_delivered(const std::string& topic, const std::string& payload, Offset offset);

  /// A reader that starts at `entry` first hears of the topic at this position.
  void on_started_at(Index entry, const wire::TopicPosition& first);
  void accept_loss(const std::string& topic, Offset to) { topics_[topic].highest_trim = to; }
  void on_missed(const wire::TopicPosition& to);

  /// `reached` is as far as the subscriber has had messages or gaps, if its generation is set.
  void on_deleted(const wire::TopicPosition& reached);
  void on_handover(const std::string& topic, const wire::Handover& handover);

  /// A request reaches a replier, or its caller is told that it cannot have: never both.
  void on_request_fate(const std::string& payload, bool was_handled) {
    require(requests_.try_emplace(payload, was_handled).first->second == was_handled,
            "{} was handled, and had no replier", payload);
  }

  /// Some subscriber of the durable has handled these offsets, or been told that they are gone.
  void on_handled(const std::string& durable, const wire::TopicPosition& from, Offset to);
  Offset acknowledged(const std::string& durable, const std::string& topic) {
    return acknowledged_[{durable, topic, generation_of(topic)}];
  }
  bool was_sought(const std::string& durable) const { return sought_.contains(durable); }
  std::optional<wire::Mark> last_mark(const std::string& topic) { return topics_[topic].last_mark; }

  /// A scenario expects the gapless feeds to have a hole.
  void accept_holes() { accepts_holes_ = true; }

  /// What the committed log has stored since the topic was last deleted, and what it still keeps.
  const std::vector<std::string>& messages(const std::string& topic) {
    return topics_[topic].messages;
  }
  const std::vector<wire::Timestamp>& stamps(const std::string& topic) {
    return topics_[topic].stamps;
  }
  std::vector<std::string> kept_messages(const std::string& topic);
  Generation generation_of(const std::string& topic) { return topics_[topic].generation; }
  bool keeps_since(const std::string& topic, Index entry);
  Index last_committed() const { return Index{committed_.size()}; }
  std::size_t changes() const { return changes_; }
  std::size_t epochs_led() const { return leaders_.size(); }

 private:
  struct Claim {
    wire::ClaimTerms terms;
    Index seniority;
    bool live = true;
    bool is_warming = false;
    std::optional<Sequence> last_sequence{};
    bool was_rejected = false;  // So it may leave a hole in a gapless feed, and is told.
  };
  struct Published {
    std::string publisher;
    std::uint64_t order;
    bool gapless;
    std::optional<std::pair<std::string, Offset>> stored_at{};
    Index entry{};
    bool refused = false;
    std::optional<wire::ProducerSequence> once{};
  };

  struct Topic {
    std::vector<std::string> messages;
    Generation generation{};
    Offset first{};
    Offset highest_trim{};  // In any generation.
    bool was_deleted = false;
    std::optional<wire::Mark> last_mark{};
    wire::Retention limits{};
    std::vector<wire::Timestamp> stamps{};  // Of the messages.
  };

  struct Deletion {
    Index entry;
    Offset end;
    bool is_saved;  // In checkpoints, which level 1 has no room for.
  };

  void check_level_one(const storage::WriteJob& job) const;
  void follow_configuration(wire::Configuration next, Index index);
  void trim(const topics::Trim& trim);
  void follow(const topics::Command& command, Position position);
  void follow_sequence(const topics::BatchTag& tag);
  void follow_refusal(const topics::RefuseBatch& batch, Position position);
  wire::Retention limits_of(const std::string& topic);
  void follow_limits(const topics::SetRetention& set);
  void follow_count(const std::string& name);
  std::optional<Offset> held_from(const std::string& topic);
  void follow_move(const topics::MoveDurable& move);
  void follow_positions(const topics::PositionDurable& made);
  void follow_relay(const topics::AdvanceRelay& advance, Index index);
  void follow_seek(const topics::SeekDurable& seek);
  void store(const topics::StoreBatch& batch, Index index);
  void follow_producer(const std::string& topic, const Published& published);
  void store_for_job(const topics::StoreBatch& batch);
  void follow_mark(const topics::StoreBatch& batch, std::optional<wire::Mark> mark);
  void follow_owners(Index index);
  bool owns(topics::ClaimKey key) const;

  using Reading = std::tuple<std::string, std::string, Generation>;  // Durable, and topic.

  std::map<Epoch, BrokerId> leaders_;
  std::map<std::pair<Epoch, BrokerId>, std::set<BrokerId>> votes_;
  std::size_t changes_ = 0;
  bool is_upgrading_ = false;  // Some leader has proposed a higher level.
  std::map<Position, Bytes> written_;
  std::vector<Epoch> committed_;  // By index, from 1.
  std::map<topics::ClaimKey, Claim> claims_;
  std::map<std::string, Published> published_;
  std::map<std::string, std::uint64_t> last_stored_;  // By publisher.
  std::map<std::string, Topic> topics_;
  std::map<Generation, std::map<Offset, Index>> entries_;  // By each batch's first offset.
  std::map<std::pair<std::string, std::uint64_t>, std::uint64_t> sequences_;  // By producer.
  std::map<Index, Bytes> checkpoints_;
  std::map<std::string, Index> owners_;  // Their seniority, by topic.
  std::map<Index, std::tuple<std::string, Offset, std::string>>
      handovers_;  // Topic, offset, owner.
  std::map<Reading, Offset> handled_;
  std::map<Reading, Offset> acknowledged_;
  std::set<std::string> durables_;
  std::set<std::string> holds_;
  std::set<std::string> sought_;
  wire::Retention pattern_limits_;
  std::map<std::string, bool> requests_;
  std::map<Generation, Deletion> deletions_;
  Index last_restored_{};
  std::set<Position> made_on_full_disk_;
  std::size_t full_disk_refusals_ = 0;
  bool accepts_holes_ = false;
};

}  // namespace tanist::sim
