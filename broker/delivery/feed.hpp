#pragma once

#include <map>
#include <set>

#include "broker/delivery/figures.hpp"
#include "broker/storage/log.hpp"
#include "broker/topics/limits.hpp"
#include "broker/topics/state.hpp"

namespace tanist::delivery {

/// Entries that are half delivered. Holding one spares reading it again for each part, and lets it
/// arrive whole although retention has overtaken it. Beyond a limit the stalest is let go.
class Holds {
 public:
  /// The hold lasts as long as the result, which may be emptied at any later call.
  std::shared_ptr<Bytes> hold(Bytes data);

 private:
  std::deque<std::weak_ptr<Bytes>> holds_;
};

/// What all feeds share. The first three are borrowed.
struct Sources {
  const topics::State& state;
  storage::Log& log;
  const topics::Limits& limits;
  Holds holds{};
  Counts counts{};
  std::size_t losses = 0;  // Kept batches that were passed over, because no broker has them.
};

/// One subscription: a cursor into the log for each of its topics, and some credit. So a slow
/// subscriber costs no memory: it falls behind, and is later served from disk.
class Feed {
 public:
  Feed(Sources& sources, SessionId session, const wire::Subscribe& request);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  const std::string& pattern() const { return interest_.pattern; }
  const std::string& seat() const { return seat_; }
  std::size_t topics() const { return cursors_.size(); }

  /// What its places take in a frame. Resuming sends them all in one.
  std::size_t place_bytes() const { return place_bytes_; }

  /// What answers the request.
  wire::Subscribed open(const wire::Subscribe& request);

  /// A durable subscriber is served only while it holds its seat. Gives the news of its gaining it.
  std::optional<wire::Subscribed> review_seat();

  /// `topic` matches, and has changed.
  void wake(const std::string& topic);
  void add_credit(std::uint64_t bytes);

  /// How far a count of its lag has come.
  struct Reckoning {
    std::string next_topic;
    std::uint64_t lag = 0;
  };

  /// Goes on with the count, spending one of `steps` on each topic. Returns whether it is done.
  bool reckon(Reckoning& reckoning, std::size_t& steps) const;

  enum class Step { delivered, idle, awaiting_disk };

  /// Gives the next frame, with a body of at most `max_bytes`.
  Step step(std::size_t max_bytes, wire::Reply& reply);

 private:
  struct Cursor {
    wire::Place place;
    Index since{};   // Deletions of the topic after this entry are news.
    Offset floor{};  // For a new reader the limit by count holds at once, ahead of the trim.
    bool is_queued = false;
  };

  Cursor& cursor_of(const std::string& topic);
  Cursor& move_to(const wire::Place& place);
  Index followed_since(const wire::Place& place) const;
  void limit_by_count();
  std::uint64_t rank_of(const Cursor& cursor) const;
  void enqueue(Cursor& cursor);
  void take_turn();
  wire::Subscribed describe();
  Step advance(Cursor& cursor, std::size_t max_bytes, wire::Reply& reply);
  std::optional<wire::Reply> news_of_deletion(Cursor& cursor);
  std::optional<wire::Reply> news_of(Cursor& cursor);
  wire::Skip skip(wire::Place& place, Offset to, std::uint64_t& count) const;
  wire::Reply deliver(wire::Place& place, Bytes entry, std::size_t max_bytes);

  Sources& sources_;
  topics::ClaimKey key_;
  wire::Interest interest_;
  std::string seat_;  // Empty unless it is durable.
  bool is_served_;
  std::int64_t credit_bytes_;  // Below zero after a batch that was larger than the rest of it.
  std::map<std::string, Cursor> cursors_;
  std::size_t place_bytes_ = 0;

  /// The cursors that may have something to deliver. They go in the order of the log, which also
  /// reads the disk from front to back; with `latest`, in turn.
  std::multimap<std::uint64_t, Cursor*> queue_;
  std::uint64_t turns_ = 0;

  Cursor* current_ = nullptr;   // It keeps its turn until it has delivered a whole batch.
  bool has_skipped_ = false;    // To the newest, in this turn.
  std::size_t sent_bytes_ = 0;  // Of its batch, if that goes in parts.
  std::shared_ptr<Bytes> held_;
};

}  // namespace tanist::delivery
