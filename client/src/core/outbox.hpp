#pragma once

#include <deque>

#include "client/src/core/replay_buffer.hpp"
#include "client/src/core/send_window.hpp"

namespace tanist::client {

/// Publishing also waits, or drops, at this many messages that are not settled.
constexpr std::size_t max_unsettled_messages = 1U << 18U;

/// One claim, and its messages from `add` until each is settled, in order.
///
/// P2 (docs/guarantees.md) rests on two rules here. Batches are sent in order, starting again from
/// the oldest on each connection. And a batch keeps its sequence number through every retry, so
/// that the leader recognises a duplicate and repeats its first answer.
///
/// A relayed batch is sent once at most, since no leader would recognise it.
class Outbox {
 public:
  struct Options {
    wire::ClaimTerms terms;
    Duration timeout = 30s;

    /// For fire-and-forget: with more than this unsettled, the oldest messages are given up.
    std::optional<std::size_t> shed_above_bytes{};
    std::size_t replay_bytes = 0;  // For gapless takeover.

    // For the claim of a durable subscription: see `durable_claim`.
    wire::DurableId durable{};
    wire::Start start{};
    bool holds = false;
  };

  Outbox(HandleId id, Options options, SendWindow& window);

  const wire::ClaimTerms& terms() const { return options_.terms; }
  const wire::DurableId& durable() const { return options_.durable; }
  bool was_granted() const { return role_.has_value(); }
  bool is_claimed() const { return stage_ == Stage::claimed; }
  bool owns() const { return role_ && role_->owns; }
  bool has_ended() const { return stage_ == Stage::ended; }
  std::size_t unsettled_bytes() const { return unsettled_bytes_ + open_batch_.size(); }
  wire::Activity activity() const;

  /// Whether some message has yet to get its deadline, which `tick` gives it.
  bool has_untimed() const {
    return open_batch_.count() > 0 || (!sealed_.empty() && !sealed_.back().deadline);
  }
  Instant first_deadline() const {
    return sealed_.empty() ? Instant::max() : sealed_.front().deadline.value_or(window_.now);
  }

  void add(const wire::BatchedMessage& message);

  /// The message goes in a batch of its own, which the leader may find to be a duplicate.
  void add_once(const wire::BatchedMessage& message, wire::ProducerSequence once);
  void set_strength(std::int32_t strength) { options_.terms.strength = strength; }

  /// Releases the claim once every message is settled.
  void close() { closing_ = true; }

  /// Settles every message now, as if its time had run out.
  void give_up(const std::string& cause);
  void end(std::optional<Error> error);

  void on_connection_lost();
  void on(const wire::ClaimStatus& status);
  void on(const wire::PublishAck& ack);
  void on(const wire::ClaimEnded& ended);
  void tick();

  /// Whether `send_next` would send, given a connection.
  bool has_something_to_send() const;
  void send_next();

 private:
  enum class Stage { unclaimed, claiming, claimed, releasing, ended };

  struct Batch {
    Bytes bytes;
    std::uint64_t count;  // How many receipts it owes; a replay owes none.
    Index fencing_token{};
    std::optional<ReplayShortfall> replayed{};  // The marks that are missing if it is lost.
    std::optional<Settled> local_result{};  // If set, it is never sent, and only orders receipts.
    std::optional<Instant> deadline{};
    std::optional<Sequence> sequence{};  // Given when it is first sent.
    wire::Tagged<1, wire::ProducerSequence> once{};
  };

  struct InFlight {
    std::size_t cost;
    std::uint64_t count;
  };

  void append(const wire::BatchedMessage& message);
  void settle_unsent(PublishOutcome outcome, std::string cause);
  void shed();
  void replay();
  bool is_too_new(const Batch& batch) const { return batch.once && window_.old_leader; }
  bool can_send_batch() const;
  void send_batch();
  InFlight pop_in_flight();
  void settle_sent(const std::string& cause);
  bool can_retry_early() const;
  void seal();
  void queue(Batch batch);
  void give_up_first(const std::string& cause);
  void settle_first(PublishOutcome outcome, Offset first_offset, std::string cause,
                    bool is_duplicate = false);

  HandleId id_;
  Options options_;
  SendWindow& window_;

  Stage stage_ = Stage::unclaimed;
  std::optional<RoleChanged> role_;  // Set while the cluster is known to have granted the claim.
  bool closing_ = false;

  std::optional<ReplayBuffer> replay_buffer_;
  Index fencing_token_{};                  // While it is the gapless owner.
  std::optional<wire::Mark> stored_mark_;  // The topic's last mark, when it became the owner.

  wire::BatchBuilder open_batch_;
  WallTime latest_;           // When the last message was published,
  WallTime latest_sealed_;    // and the last that is in a batch.
  std::deque<Batch> sealed_;  // The shell bounds it, by `unsettled_bytes`.
  std::size_t unsettled_bytes_ = 0;
  std::uint64_t added_ = 0;
  std::uint64_t settled_ = 0;
  std::size_t sent_ = 0;  // How many of `sealed_` have gone out on this connection.
  Sequence next_sequence_{};

  /// The batches that are sent and unanswered, even if they have timed out since.
  std::deque<InFlight> in_flight_;

  /// While it owns a relayed topic. With all in flight, no leader can have come further (R1).
  std::optional<wire::RelayProgress> relayed_;
};

}  // namespace tanist::client
