#pragma once

#include "client/src/core/backlog.hpp"
#include "client/src/core/events.hpp"

namespace tanist::client {

/// One subscription: its place in each topic, which is where it resumes on any broker; what waits
/// for the application; its credit; and, if it is durable, its acknowledgements.
class Inbox {
 public:
  struct Options {
    wire::Interest interest;
    std::size_t buffer_bytes;  // The broker stops sending once so much is waiting here.
    std::optional<std::uint64_t> max_lag{};
  };

  Inbox(HandleId id, Options options, Effects& out);

  const wire::Interest& interest() const { return options_.interest; }
  bool has_started() const { return has_started_; }

  /// Once on each connection; further calls do nothing.
  void announce();
  void on_connection_lost();

  /// Each fails if the broker makes no sense.
  Result<> on(const wire::Subscribed& subscribed);
  Result<> on(const wire::Deliver& deliver);
  Result<> on(const wire::DeliverPart& part);
  Result<> on(const wire::Skip& skip);
  Result<> on(const wire::TopicDeleted& deleted);
  Result<> on(const wire::OwnerChanged& changed);
  Result<> on(const wire::Acknowledged& acknowledged);

  // What the application does.
  std::optional<Item> take();
  void note_progress(const wire::Place& place);
  void acknowledge(const wire::Place& place);

  /// The application has been told of the gap that it took last in `topic`, which ends at `to`.
  /// The position moves past it once every message before it is acknowledged.
  void acknowledge_gap(const std::string& topic, Offset to);
  void close() { is_closing_ = true; }

  /// It is closing, and every acknowledgement is committed.
  bool is_done() const { return is_closing_ && unconfirmed_.empty(); }
  void describe(std::vector<wire::Activity>& activities) const;

 private:
  struct TakenGap {
    Offset after{};  // The end of the messages that were taken before it.
    Offset to{};
    bool is_told = false;
  };

  struct Track {
    wire::Place place;  // Of what has arrived.
    Offset start{};
    Offset live{};  // Lag counts from here, so that the history which it asked for is none.
    Offset end{};   // Of the topic, as last heard.
    Offset progress{};
    Offset taken{};         // The end of the messages that the application has been given,
    Offset acknowledged{};  // and of those that it is done with.
    TakenGap gap{};         // Only the last, since a lost acknowledgement just repeats a gap.
  };

  Track& track_of(const std::string& topic);

  /// Null if that topic has been deleted since.
  Track* find_track(const std::string& topic, Generation generation);
  void adopt(const wire::Opening& opening);
  void push_deletion(const Track& track);
  void push(Item item);
  bool holds_credit(const Item& item) const;
  void free_credit(std::size_t bytes);
  void send_acknowledgements();

  HandleId id_;
  Options options_;
  Effects& out_;
  std::map<std::string, Track> tracks_;
  bool has_started_ = false;
  bool is_closing_ = false;

  Backlog backlog_;
  std::string parts_;  // Of the next batch.
  bool is_announced_ = false;
  bool is_flowing_ = false;  // The broker knows the subscription, so it will take credit.
  std::size_t held_credit_ = 0;
  std::size_t owed_credit_ = 0;

  std::map<std::string, wire::Place> unconfirmed_;  // By topic.
  std::vector<wire::Place> acknowledging_;          // Those under way.
};

}  // namespace tanist::client
