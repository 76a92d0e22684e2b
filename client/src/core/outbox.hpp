#pragma once

#include <deque>

#include "client/src/core/events.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// What the outboxes of one client share.
struct Uplink {
  const Instant& now;
  Effects& out;
  std::size_t max_message_bytes = wire::message_ceiling_bytes;
  std::size_t window_bytes = 0;
  std::size_t in_flight_bytes = 0;
};

/// One publisher: its claim, and its messages from `add` until each is settled, in order.
/// A batch keeps its sequence number through every retry, which is how a broker knows it again.
class Outbox {
 public:
  Outbox(HandleId id, wire::ClaimTerms terms, Duration timeout, Uplink& uplink);

  bool was_granted() const { return role_.has_value(); }
  bool has_ended() const { return stage_ == Stage::ended; }
  std::size_t unsettled_bytes() const { return unsettled_bytes_ + gathering_.size(); }

  void add(std::string_view payload, WallTime sent_at);

  /// Releases the claim once every message is settled.
  void close() { closing_ = true; }
  void end(std::optional<Error> error);

  void on_connection_lost();
  void on(const wire::Standing& standing);
  void on(const wire::Verdict& verdict);
  void on(const wire::ClaimEnded& ended);
  void tick();

  /// Whether `send_next` would send, given a connection.
  bool has_something_to_send() const;
  void send_next();

 private:
  enum class Stage { unannounced, claiming, claimed, releasing, ended };

  struct Batch {
    Bytes bytes;
    std::uint64_t count;
    std::optional<Instant> deadline{};
    std::optional<Sequence> sequence{};  // Given when it is first sent.
    std::string rejection{};             // It is never sent, and only keeps its place in line.
  };

  bool can_send_batch() const;
  void send_batch();
  void seal();
  void settle_first(Fate fate, Offset first_offset, std::string cause);
  void settle_rejected();

  HandleId id_;
  wire::ClaimTerms terms_;
  Duration timeout_;
  Uplink& uplink_;

  Stage stage_ = Stage::unannounced;
  std::optional<RoleChanged> role_;  // Set while the cluster is known to have granted the claim.
  bool closing_ = false;

  wire::BatchBuilder gathering_;
  WallTime latest_;           // When the last message was published,
  WallTime latest_sealed_;    // and the last that is in a batch.
  std::deque<Batch> sealed_;  // The shell bounds it, by `unsettled_bytes`.
  std::size_t unsettled_bytes_ = 0;
  std::size_t sent_ = 0;  // How many of `sealed_` have gone out on this connection.
  Sequence next_sequence_{};

  /// The costs of batches that are sent and unanswered, even if they have timed out since.
  std::deque<std::size_t> in_flight_;
};

}  // namespace tanist::client
