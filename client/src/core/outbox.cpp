#include "client/src/core/outbox.hpp"

#include "client/src/core/pending_requests.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

/// With fewer batches than this in flight a message leaves at once; with more it joins a batch.
/// So batches grow with the load, and no timer delays a lone message.
constexpr std::size_t eager_batches = 3;

/// On a long link answers take too long to wait for, so a message also leaves with the first that
/// comes this much after the last batch.
constexpr Duration max_linger = 5ms;

/// Threads that share a publisher read the clock a little out of order, which is not worth a batch.
/// A larger error is a step back of the clock.
constexpr Duration largest_time_error = 5ms;

bool fits(const wire::BatchedMessage& message, const wire::BatchBuilder& batch,
          std::size_t most_bytes) {
  return batch.size() + message.size() <= most_bytes &&
         batch.time_error(message.sent_at) <= largest_time_error;
}

}  // namespace

Outbox::Outbox(HandleId id, Options options, SendWindow& window)
    : id_(id), options_(std::move(options)), window_(window) {
  if (terms().gapless) replay_buffer_.emplace(options_.replay_bytes);
}

wire::Activity Outbox::activity() const {
  return {terms().topic, wire::Duty::publisher, terms().publisher,
          settled_,      added_ - settled_,     !owns()};
}

void Outbox::add(const wire::BatchedMessage& message) {
  ++added_;
  if (message.size() > window_.max_message_bytes) {
    settle_unsent(PublishOutcome::rejected, window_.too_large("message"));
  } else if (message.mark > wire::highest_mark) {
    settle_unsent(PublishOutcome::rejected,
                  fmt::format("its mark is above the highest, {}", wire::highest_mark));
  } else if (const Result<> kept = replay_buffer_ ? replay_buffer_->add(message) : Result<>();
             !kept) {
    settle_unsent(PublishOutcome::rejected, kept.error().message);
  } else if (replay_buffer_ && message.mark <= stored_mark_) {
    settle_unsent(PublishOutcome::standby,
                  fmt::format("the topic already has the marks up to {}", *stored_mark_));
  } else {
    append(message);
  }
  if (options_.shed_above_bytes) shed();
}

void Outbox::add_once(const wire::BatchedMessage& message, wire::ProducerSequence once) {
  ++added_;
  if (terms().gapless || terms().relays()) {
    settle_unsent(PublishOutcome::rejected,
                  "a gapless or relaying publisher has no idempotent publish");
  } else if (message.size() > window_.max_message_bytes) {
    settle_unsent(PublishOutcome::rejected, window_.too_large("message"));
  } else {
    seal();
    queue({.bytes = wire::batch_of_one(message), .count = 1, .once = once});
  }
  if (options_.shed_above_bytes) shed();
}

void Outbox::append(const wire::BatchedMessage& message) {
  // Only what is sealed can be shed.
  const std::size_t most =
      std::min(window_.full_batch_bytes, options_.shed_above_bytes.value_or(SIZE_MAX) / 2);
  if (!fits(message, open_batch_, most)) seal();
  open_batch_.add(message);
  latest_ = message.sent_at;
  // Batches may be larger after the Welcome, but no message may join one that is too large.
  if (open_batch_.size() > most) seal();
}

void Outbox::settle_unsent(PublishOutcome outcome, std::string cause) {
  seal();
  Settled settled{1, outcome, {}, std::move(cause)};
  if (sealed_.empty()) {
    ++settled_;
    return window_.out.events.push_back({id_, std::move(settled)});
  }
  Batch& last = sealed_.back();
  if (last.local_result && last.local_result->outcome == outcome &&
      last.local_result->cause == settled.cause) {
    ++last.count;
  } else {
    queue({.count = 1, .local_result = std::move(settled)});
  }
}

void Outbox::shed() {
  // The newest batch stays, however large it is.
  while ((unsettled_bytes() > *options_.shed_above_bytes ||
          added_ - settled_ > max_unsettled_messages) &&
         sealed_.size() + (open_batch_.count() > 0 ? 1 : 0) > 1) {
    give_up_first("too much was waiting for the cluster");
  }
}

void Outbox::seal() {
  if (open_batch_.count() == 0) return;
  latest_sealed_ = latest_;
  const std::uint64_t count = open_batch_.count();
  queue({open_batch_.finish(), count, fencing_token_});
}

void Outbox::queue(Batch batch) {
  unsettled_bytes_ += wire::cost_of(batch.bytes);
  sealed_.push_back(std::move(batch));
}

void Outbox::replay() {
  if (const auto shortfall = replay_buffer_->shortfall_after(stored_mark_))
    window_.out.events.push_back({id_, *shortfall});
  wire::BatchBuilder builder;
  std::optional<wire::Mark> after = stored_mark_;
  wire::Mark last = 0;
  const auto finish = [&] {
    if (builder.count() > 0)
      queue({builder.finish(), 0, fencing_token_,
             ReplayShortfall{std::exchange(after, last), last + 1}});
  };
  replay_buffer_->for_each_after(stored_mark_, [&](const wire::BatchedMessage& message) {
    if (!fits(message, builder, window_.full_batch_bytes)) finish();
    builder.add(message);
    last = *message.mark;
  });
  finish();
}

bool Outbox::has_something_to_send() const {
  if (stage_ == Stage::unclaimed) return true;
  if (stage_ == Stage::claiming) return can_retry_early() && can_send_batch();
  return stage_ == Stage::claimed && (can_send_batch() || (closing_ && unsettled_bytes() == 0));
}

/// It saves a round trip after a failover. If the claim has ended, such a batch is `unknown`
/// anyway.
bool Outbox::can_retry_early() const {
  return window_.retries_early && role_ && sent_ < sealed_.size() && sealed_[sent_].sequence;
}

bool Outbox::can_send_batch() const {
  if (in_flight_.size() >= wire::max_awaited_batches) return false;
  if (sent_ < sealed_.size())
    return !sealed_[sent_].local_result && (sent_ == 0 || !is_too_new(sealed_[sent_]));
  // These are wall times, which may have stepped back.
  return open_batch_.count() > 0 && (in_flight_.size() < eager_batches ||
                                     std::chrono::abs(latest_ - latest_sealed_) >= max_linger);
}

void Outbox::send_next() {
  if (closing_ && unsettled_bytes() == 0) {
    window_.out.send.emplace_back(wire::Release{id_});
    stage_ = Stage::releasing;
  } else if (stage_ == Stage::unclaimed) {
    wire::Claim claim{id_, role_.has_value(), terms(), options_.start};
    // Not on resuming, or a failover would bring back a hold that an operator has released.
    if (options_.holds && !claim.resume) claim.holds = true;
    if (relayed_) claim.relayed = *relayed_;
    window_.out.send.emplace_back(std::move(claim));
    stage_ = Stage::claiming;
  } else {
    send_batch();
  }
}

void Outbox::send_batch() {
  if (sent_ == sealed_.size()) seal();
  // That leader would skip the producer, and might store the message twice. The batch has waited to
  // be the first, so that receipts keep their order.
  if (is_too_new(sealed_[sent_])) {
    return settle_first(PublishOutcome::rejected, {},
                        leader_too_old(*window_.old_leader, "idempotent publishes").message);
  }
  Batch& batch = sealed_[sent_++];
  if (!batch.sequence) batch.sequence = std::exchange(next_sequence_, next_sequence_ + 1);
  window_.out.send.emplace_back(wire::Publish{
      id_, *batch.sequence, *sealed_.front().sequence, batch.bytes, batch.fencing_token,
      replay_buffer_ ? replay_buffer_->oldest() : 0, batch.once});
  in_flight_.push_back({wire::cost_of(batch.bytes), batch.count});
  window_.in_flight_bytes += in_flight_.back().cost;
  ++window_.in_flight_batches;
}

Outbox::InFlight Outbox::pop_in_flight() {
  const InFlight first = in_flight_.front();
  window_.in_flight_bytes -= first.cost;
  --window_.in_flight_batches;
  in_flight_.pop_front();
  return first;
}

void Outbox::settle_sent(const std::string& cause) {
  while (!sealed_.empty() && sealed_.front().sequence)
    settle_first(PublishOutcome::unknown, {}, cause);
}

void Outbox::on(const wire::ClaimStatus& status) {
  // A status that comes before we have sent our Claim may be about a claim that has since ended.
  if (stage_ != Stage::claiming && stage_ != Stage::claimed) return;
  stage_ = Stage::claimed;
  set_strength(status.strength);
  relayed_.reset();
  if (status.relay_end) relayed_ = {status.fencing_token, *status.relay_end};
  // If a durable subscription is deleted under its subscriber, that must not make it skip ahead.
  options_.start = {wire::StartKind::offset, 0, 0};
  if (const Index fencing_token = status.owns ? status.fencing_token : Index{0};
      replay_buffer_ && fencing_token != fencing_token_) {
    // Messages from before the takeover must keep the old token, so that the leader refuses them.
    // They then arrive only through the replay, in the order of their marks (P4).
    seal();
    fencing_token_ = fencing_token;
    stored_mark_ = status.owns ? status.last_mark : std::nullopt;
    if (status.owns) replay();
  }
  if (role_ && role_->owns == status.owns && role_->owner == status.owner) return;
  role_ = {status.owns, status.owner};
  window_.out.events.push_back({id_, *role_});
}

void Outbox::on(const wire::PublishAck& ack) {
  if (in_flight_.empty()) return;
  const InFlight answered = pop_in_flight();
  window_.answered_bytes += answered.cost;
  if (relayed_ && ack.status == wire::PublishStatus::committed)
    relayed_->end = ack.first_offset + answered.count;
  if (sent_ == 0 || sealed_.front().sequence != ack.sequence) return;  // It has timed out.

  if (ack.status == wire::PublishStatus::committed) {
    settle_first(PublishOutcome::committed, ack.first_offset, "");
  } else if (ack.status == wire::PublishStatus::duplicate) {
    settle_first(PublishOutcome::committed, {}, "", /*is_duplicate=*/true);
  } else if (ack.status == wire::PublishStatus::standby) {
    settle_first(PublishOutcome::standby, {}, "");
  } else if (ack.status == wire::PublishStatus::no_room) {
    settle_first(PublishOutcome::rejected, {},
                 printable(ack.cause.value_or("the brokers' disks are full")));
  } else {
    settle_first(PublishOutcome::rejected, {}, window_.too_large("message"));
  }
}

void Outbox::on(const wire::ClaimEnded&) {
  if (stage_ == Stage::releasing) return end(std::nullopt);
  if (!role_) return;  // We have already handled the end of this claim.

  // The leader forgot this claim's sequence numbers when it ended, so sending those batches again
  // could store them twice (P2).
  settle_sent("the publisher's claim ended before the answer came");
  relayed_.reset();
  if (role_->owns) window_.out.events.push_back({id_, RoleChanged{false, ""}});
  role_.reset();
  on_connection_lost();
}

void Outbox::on_connection_lost() {
  if (stage_ != Stage::ended) stage_ = Stage::unclaimed;
  if (terms().relays()) settle_sent("the connection ended before the answer came");
  sent_ = 0;
  while (!in_flight_.empty()) {
    const std::uint64_t count = pop_in_flight().count;
    if (relayed_) relayed_->end = relayed_->end + count;
  }
}

void Outbox::tick() {
  // Time starts at the first tick that a batch sees, so that no message times out early.
  seal();
  for (auto batch = sealed_.rbegin(); batch != sealed_.rend() && !batch->deadline; ++batch) {
    batch->deadline = window_.now + options_.timeout;
  }
  while (!sealed_.empty() && sealed_.front().deadline <= window_.now) {
    give_up_first("no answer came within " + format_duration(options_.timeout));
  }
}

void Outbox::give_up(const std::string& cause) {
  seal();
  while (!sealed_.empty()) give_up_first(cause);
}

void Outbox::give_up_first(const std::string& cause) {
  const bool is_dropped =
      (options_.shed_above_bytes || terms().relays()) && !sealed_.front().sequence;
  settle_first(is_dropped ? PublishOutcome::dropped : PublishOutcome::unknown, {}, cause);
}

void Outbox::end(std::optional<Error> error) {
  seal();
  while (!sealed_.empty()) {
    const bool was_sent = sealed_.front().sequence.has_value();
    settle_first(was_sent ? PublishOutcome::unknown : PublishOutcome::rejected, {},
                 error ? error->message : "");
  }
  on_connection_lost();
  stage_ = Stage::ended;
  window_.out.events.push_back({id_, Ended{std::move(error)}});
}

/// Also settles the batches behind it that have a local result, so the first is always one to send.
void Outbox::settle_first(PublishOutcome outcome, Offset first_offset, std::string cause,
                          bool is_duplicate) {
  Settled settled{0, outcome, first_offset, std::move(cause), is_duplicate};
  do {
    const Batch& batch = sealed_.front();
    if (batch.local_result) settled = *batch.local_result;
    settled.count = batch.count;
    settled_ += batch.count;
    window_.out.events.push_back({id_, settled});
    const bool is_lost = outcome == PublishOutcome::rejected || outcome == PublishOutcome::unknown;
    if (batch.replayed && batch.fencing_token == fencing_token_ && is_lost)
      window_.out.events.push_back({id_, *batch.replayed});
    unsettled_bytes_ -= wire::cost_of(batch.bytes);
    sealed_.pop_front();
    if (sent_ > 0) --sent_;
  } while (!sealed_.empty() && sealed_.front().local_result);
}

}  // namespace tanist::client
