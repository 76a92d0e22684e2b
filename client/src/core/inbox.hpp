#pragma once

#include "client/src/core/backlog.hpp"
#include "client/src/core/events.hpp"
#include "client/src/core/read_range.hpp"

namespace tanist::client {

/// One subscription: its position in each topic, the items that wait for the application, its
/// credit and, if it is durable, its acknowledgements.
///
/// P3 (docs/guarantees.md) rests on the positions. The inbox resumes from them on any broker, and
/// accepts only a delivery or a skip that continues from there. So a failover repeats no message,
/// and whatever is missed reaches the application as an exact range.
class Inbox {
 public:
  struct Options {
    wire::Interest interest;
    std::size_t buffer_bytes;  // The broker stops sending once so much is waiting here.
    std::optional<std::uint64_t> max_lag{};
    bool holds = false;
    std::optional<ReadRange::Options> range{};  // Without it, nobody asks whether it has caught up.

    /// What it uses that Tanist 0.1 lacks, in words, if anything.
    const char* newer_feature() const;
  };

  Inbox(HandleId id, Options options, Effects& out);

  const wire::Interest& interest() const { return options_.interest; }
  bool holds() const { return options_.holds; }
  bool has_started() const { return has_started_; }
  const std::optional<ReadRange>& range() const { return range_; }

  /// As `Options::newer_feature`, for what it still needs of a leader.
  const char* newer_feature() const;

  /// Deliveries are those of a subscription that it has replaced, and must be ignored.
  bool is_resubscribing() const { return is_resubscribing_; }

  /// Subscribes once on each connection; further calls do nothing.
  void send_subscribe();
  void on_connection_lost();
  void on_role(bool owns) {
    owns_ = owns;
    if (!owns) openings_ = {};
  }
  void on(const wire::EpochBegan& began) {
    if (is_subscribed_ && lineage_) lineage_->epochs = began.epochs;
  }
  void tick(Instant now);

  /// Each fails if the frame is corrupt or out of order.
  Result<> on(const wire::Openings& openings);
  Result<> on(wire::Subscribed subscribed);
  Result<> on(const wire::Rewind& rewind);
  Result<> on(const wire::Deliver& deliver);
  Result<> on(const wire::DeliverPart& part);
  Result<> on(const wire::Skip& skip);
  Result<> on(const wire::TopicDeleted& deleted);
  Result<> on(const wire::OwnerChanged& changed);
  Result<> on(const wire::Acknowledged& acknowledged);

  // What the application does.
  std::optional<Item> take();
  void note_progress(const ReadPosition& position);
  void acknowledge(const ReadPosition& position);

  /// The application has been told of the gap that it took last in `topic`, which ends at `to`.
  /// The position moves past it once every message before it is acknowledged.
  void acknowledge_gap(const std::string& topic, Offset to);
  void close() { is_closing_ = true; }

  /// It is closing, and every acknowledgement is committed.
  bool is_done() const { return is_closing_ && !has_unconfirmed(); }
  void describe(std::vector<wire::Activity>& activities) const;

 private:
  struct TakenGap {
    Offset after{};  // The end of the messages that were taken before it.
    Offset to{};
    bool is_told = false;
  };

  struct Cursor {
    wire::TopicPosition position;  // The end of what has arrived.
    Offset start{};
    Offset live{};  // Lag counts from here, so that a replay of history is not lag.
    Offset end{};   // Of the topic, as last heard.
    Offset progress{};
    Offset taken{};         // The end of the messages that the application has been given,
    Offset acknowledged{};  // and of those that it is done with.
    TakenGap gap{};         // Only the last, since a lost acknowledgement just repeats a gap.
  };

  Cursor& cursor_of(const std::string& topic);

  /// Returns null if that topic has been deleted since.
  Cursor* find_cursor(const std::string& topic, Generation generation);
  void adopt(const wire::Opening& opening);
  void update_range(const wire::Subscribed& subscribed, bool is_repeated, bool has_forked);
  std::optional<Item> pop_wanted();
  void note_seen(std::optional<Index> entry);
  void note_told(std::optional<Index> entry);
  void push_deletion(const Cursor& cursor, Index entry = {});
  void push(Item item);
  bool holds_credit(const Item& item) const;
  bool is_stale(const std::string& topic, std::uint64_t branch) const;
  void free_credit(std::size_t bytes);
  bool has_unconfirmed() const {
    return !unconfirmed_.empty() || deletion_taken_ > deletion_confirmed_;
  }
  void send_acknowledgements();

  HandleId id_;
  Options options_;
  Effects& out_;
  std::map<std::string, Cursor> cursors_;
  wire::Tagged<1, wire::Lineage> lineage_;  // Of the positions. A broker of 0.1 gives none.
  Index told_{};  // Deletions and batches come in the order of the log, and this was the last.
  std::uint64_t branch_ = 0;
  std::map<std::string, std::uint64_t>
      rewound_;  // By topic, the branch that its last rewind began.
  bool has_started_ = false;
  bool is_closing_ = false;

  std::optional<ReadRange> range_;
  bool owns_ = false;  // The claim, if it is durable.
  bool is_resubscribing_ = false;

  Backlog backlog_;
  std::vector<wire::Opening> openings_;  // That have come ahead of their `Subscribed`.
  std::string parts_;                    // The parts of the next batch that have arrived.
  bool is_subscribe_sent_ = false;
  bool is_subscribed_ = false;  // The broker knows the subscription, so it will take credit.
  std::size_t held_credit_ = 0;
  std::size_t owed_credit_ = 0;

  std::map<std::string, wire::TopicPosition> unconfirmed_;  // By topic.
  Index deletion_taken_{};                          // The last that the application has had,
  Index deletion_confirmed_{};                      // and the last of which the cluster knows that.
  std::optional<wire::Acknowledge> acknowledging_;  // Sent, and not yet confirmed.
};

}  // namespace tanist::client
