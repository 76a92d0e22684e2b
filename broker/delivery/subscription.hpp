#pragma once

#include <map>
#include <set>

#include "broker/delivery/counts.hpp"
#include "broker/delivery/relay_buffer.hpp"
#include "broker/history/seek.hpp"
#include "broker/topics/limits.hpp"

namespace tanist::delivery {

/// Batches that are half delivered. Holding one spares reading it again for each part, and lets it
/// arrive whole although retention has overtaken it. Beyond a limit the stalest is let go.
class PartialBatches {
 public:
  /// The hold lasts as long as the result, which may be emptied at any later call.
  std::shared_ptr<Bytes> hold(Bytes data);

 private:
  std::deque<std::weak_ptr<Bytes>> batches_;
};

/// What all subscriptions share. The first five are borrowed.
struct Sources {
  const topics::State& state;
  history::Store& store;
  const RelayBuffer& relays;
  const topics::Limits& limits;
  Counts& counts;
  PartialBatches partial_batches{};
  std::size_t losses = 0;  // Kept ranges that were passed over, because no broker has them.
};

/// One subscription: a cursor into the log for each of its topics, and some credit. So a slow
/// subscriber costs no memory: it falls behind, and is later served from disk.
class Subscription {
 public:
  using Frames = std::vector<wire::Reply>;

  Subscription(Sources& sources, SessionId session, wire::Subscribe request, history::Seek seek);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

  const std::string& pattern() const { return interest_.pattern; }
  const std::optional<topics::DurableId>& durable() const { return durable_; }

  /// While it resumes, those that it has come with count.
  std::size_t topics() const {
    const bool resumes = scan_ && scan_->request && scan_->request->positions;
    return std::max(cursors_.size(), resumes ? scan_->request->positions->size() : 0);
  }

  /// What its positions take in a frame. Resuming sends them all in one.
  std::size_t position_bytes() const { return position_bytes_; }

  /// It opens when it is made, and a durable one again after `review_ownership`. Each call spends
  /// `steps` on its topics, and adds what the client is to be told: at last, that is `Subscribed`.
  bool is_opening() const { return scan_ != nullptr; }
  void go_on_opening(std::size_t& steps, Frames& said);

  /// A durable subscriber is served only while its claim is the owner, which may have changed.
  void review_ownership();
  Result<> check_can_be_served() const;

  /// Once it has ended. Frees up to `count`, and says whether that was all.
  bool free_cursors(std::size_t count);

  /// `topic` matches, and has changed.
  void wake(const std::string& topic);
  void add_credit(std::uint64_t bytes);

  /// Messages that it has been sent, and that have yet to reach its client.
  std::uint64_t in_transit = 0;

  /// How far a count of its lag has come.
  struct LagCount {
    std::string next_topic;
    std::uint64_t lag = 0;
    std::string worst_topic{};
    std::uint64_t worst_lag = 0;
  };

  /// Goes on with the count, spending one of `steps` on each topic. Returns whether it is done.
  bool count_lag(LagCount& count, std::size_t& steps) const;

  /// Messages of one topic that it has yet to be sent.
  std::uint64_t lag_in(const std::string& topic) const;

  /// How near it is to the limits of that topic or, if none is named, of its only one.
  wire::DurableDetails backlog_in(const std::string& topic, wire::Timestamp now) const;

  enum class Step { delivered, idle, awaiting_disk };

  /// Gives the next frame, with a body of at most `max_bytes`.
  Step step(std::size_t max_bytes, wire::Reply& reply);

 private:
  struct Cursor {
    wire::TopicPosition position;
    Index since{};   // Deletions of the topic after this entry are news.
    Offset floor{};  // For a new reader the limit by count holds at once, ahead of the trim.
    bool is_queued = false;
  };

  /// How far it has come with opening.
  struct Scan {
    std::optional<wire::Subscribe> request{};  // Until that is answered.
    history::Seek seek{};
    std::size_t resumed = 0;  // Of the request's positions.
    std::optional<topics::TopicScan> topics{};
    std::string described{};  // The last cursor that has its opening.
    Index sliced_at{};
    std::vector<wire::Opening> openings{};
    std::set<std::string> changed{};  // They are woken at the end.
  };

  // In subscription_opening.cpp.
  bool resume(std::size_t& steps, Frames& said);
  bool scan_topics(std::size_t& steps);
  void forget_turns();
  topics::Span readable_span(const std::string& topic) const;
  void begin_in(const std::string& topic);
  void go_on_in(const std::string& topic);
  bool describe_cursors(std::size_t& steps);
  void enqueue_unless_idle(Cursor& cursor);
  wire::Subscribed subscribed(std::vector<wire::Opening> openings) const;
  void end_scan(bool is_served);
  void follow_seek(Frames& said);
  void follow_missed_deletions(Index since);
  void follow_unacknowledged_deletions(Index since);

  Cursor& cursor_of(const std::string& topic);
  Cursor& move_to(const wire::TopicPosition& position);
  Index followed_since(const wire::TopicPosition& position) const;
  bool is_relayed(const std::string& topic) const;
  Offset end_of(const std::string& topic) const;
  std::optional<std::uint64_t> rank_of(const Cursor& cursor) const;
  std::size_t busy_topics() const { return queue_.size() + 1; }
  void enqueue(Cursor& cursor);
  bool take_turn();
  std::optional<history::StoredBatch> batch_at(const wire::TopicPosition& position);
  std::optional<wire::Reply> gap_notice_for(Cursor& cursor);
  Step advance(Cursor& cursor, std::size_t max_bytes, wire::Reply& reply);
  std::optional<wire::Reply> deletion_notice_for(Cursor& cursor);
  std::optional<wire::Reply> notice_for(Cursor& cursor);
  wire::Skip skip(wire::TopicPosition& position, Offset to, wire::SkipCause cause) const;
  wire::Reply deliver(wire::TopicPosition& position, history::StoredBatch stored,
                      std::size_t max_bytes);

  Sources& sources_;
  topics::ClaimKey key_;
  wire::Interest interest_;
  std::optional<topics::DurableId> durable_;
  bool is_served_ = false;
  std::unique_ptr<Scan> scan_;
  std::optional<Index> told_;  // Of the deletions up to here. A client of 0.1 does not keep track.
  std::optional<Index> sought_through_;  // It has followed the seeks up to here.
  std::int64_t credit_bytes_;  // Below zero after a batch that was larger than the rest of it.
  std::map<std::string, Cursor> cursors_;
  std::size_t position_bytes_ = 0;

  /// The cursors that may have something to deliver. They go in the order of the log, which also
  /// reads the disk from front to back; with `latest`, in turn.
  std::multimap<std::uint64_t, Cursor*> queue_;
  std::uint64_t turns_ = 0;

  Cursor* current_ = nullptr;   // It keeps its turn until it has delivered a whole batch.
  bool has_skipped_ = false;    // To the newest, in this turn.
  std::size_t sent_bytes_ = 0;  // Of its batch, if that goes in parts.
  std::shared_ptr<Bytes> held_;
  history::StoredBatch held_batch_;  // Without its bytes.
};

}  // namespace tanist::delivery
