#include "client/src/core/outbox.hpp"

namespace tanist::client {
namespace {

/// With fewer batches than this in flight a message leaves at once; with more it waits for company.
/// So batches grow with the load, and no timer delays a lone message.
constexpr std::size_t eager_batches = 3;

/// On a long link answers take too long to wait for, so a message also leaves with the first that
/// comes this much after the last batch.
constexpr Duration longest_gathering = 5ms;

/// Threads that share a publisher read the clock a little out of order, which is not worth a batch.
/// A larger error is a step back of the clock.
constexpr Duration largest_time_error = 5ms;

bool fits(const wire::BatchedMessage& message, const wire::BatchBuilder& batch,
          std::size_t most_bytes) {
  return batch.size() + message.size() <= most_bytes &&
         batch.time_error(message.sent_at) <= largest_time_error;
}

}  // namespace

Outbox::Outbox(HandleId id, Options options, Uplink& uplink)
    : id_(id), options_(std::move(options)), uplink_(uplink) {
  if (terms().gapless) understudy_.emplace(options_.replay_bytes);
}

wire::Activity Outbox::activity() const {
  return {terms().topic, wire::Duty::publisher, terms().publisher,
          settled_,      added_ - settled_,     !owns()};
}

void Outbox::add(const wire::BatchedMessage& message) {
  ++added_;
  if (message.size() > uplink_.max_message_bytes) {
    forgo(Fate::rejected, uplink_.too_large("message"));
  } else if (message.mark > wire::highest_mark) {
    forgo(Fate::rejected, fmt::format("its mark is above the highest, {}", wire::highest_mark));
  } else if (const Result<> kept = understudy_ ? understudy_->keep(message) : Result<>(); !kept) {
    forgo(Fate::rejected, kept.error().message);
  } else if (understudy_ && message.mark <= stored_) {
    forgo(Fate::standby, fmt::format("the topic already has the marks up to {}", *stored_));
  } else {
    gather(message);
  }
  if (options_.shed_above_bytes) shed();
}

void Outbox::gather(const wire::BatchedMessage& message) {
  // Only what is sealed can be shed.
  const std::size_t most =
      std::min(uplink_.full_batch_bytes, options_.shed_above_bytes.value_or(SIZE_MAX) / 2);
  if (!fits(message, gathering_, most)) seal();
  gathering_.add(message);
  latest_ = message.sent_at;
}

void Outbox::forgo(Fate fate, std::string cause) {
  seal();
  Settled settled{1, fate, {}, std::move(cause)};
  if (sealed_.empty()) {
    ++settled_;
    return uplink_.out.events.push_back({id_, std::move(settled)});
  }
  Batch& last = sealed_.back();
  if (last.foregone && last.foregone->fate == fate && last.foregone->cause == settled.cause) {
    ++last.count;
  } else {
    queue({.count = 1, .foregone = std::move(settled)});
  }
}

void Outbox::shed() {
  // The newest stays, however large it is.
  while ((unsettled_bytes() > *options_.shed_above_bytes ||
          added_ - settled_ > max_unsettled_messages) &&
         sealed_.size() + (gathering_.count() > 0 ? 1 : 0) > 1) {
    give_up_first("too much was waiting for the cluster");
  }
}

void Outbox::seal() {
  if (gathering_.count() == 0) return;
  latest_sealed_ = latest_;
  const std::uint64_t count = gathering_.count();
  queue({gathering_.finish(), count, reign_});
}

void Outbox::queue(Batch batch) {
  unsettled_bytes_ += wire::cost_of(batch.bytes);
  sealed_.push_back(std::move(batch));
}

void Outbox::replay() {
  if (const auto shortfall = understudy_->shortfall_after(stored_))
    uplink_.out.events.push_back({id_, *shortfall});
  wire::BatchBuilder builder;
  std::optional<wire::Mark> after = stored_;
  wire::Mark last = 0;
  const auto finish = [&] {
    if (builder.count() > 0)
      queue({builder.finish(), 0, reign_, FellShort{std::exchange(after, last), last + 1}});
  };
  understudy_->for_each_after(stored_, [&](const wire::BatchedMessage& message) {
    if (!fits(message, builder, uplink_.full_batch_bytes)) finish();
    builder.add(message);
    last = *message.mark;
  });
  finish();
}

bool Outbox::has_something_to_send() const {
  if (stage_ == Stage::unannounced) return true;
  return stage_ == Stage::claimed && (can_send_batch() || (closing_ && unsettled_bytes() == 0));
}

bool Outbox::can_send_batch() const {
  if (in_flight_.size() >= wire::max_awaited_batches) return false;
  if (sent_ < sealed_.size()) return !sealed_[sent_].foregone;
  // These are wall times, which may have stepped back.
  return gathering_.count() > 0 &&
         (in_flight_.size() < eager_batches ||
          std::chrono::abs(latest_ - latest_sealed_) >= longest_gathering);
}

void Outbox::send_next() {
  if (closing_ && unsettled_bytes() == 0) {
    uplink_.out.send.emplace_back(wire::Release{id_});
    stage_ = Stage::releasing;
  } else if (stage_ == Stage::unannounced) {
    uplink_.out.send.emplace_back(wire::Claim{id_, role_.has_value(), terms(), options_.start});
    stage_ = Stage::claiming;
  } else {
    send_batch();
  }
}

void Outbox::send_batch() {
  if (sent_ == sealed_.size()) seal();
  Batch& batch = sealed_[sent_++];
  if (!batch.sequence) batch.sequence = std::exchange(next_sequence_, next_sequence_ + 1);
  uplink_.out.send.emplace_back(wire::Publish{id_, *batch.sequence, *sealed_.front().sequence,
                                              batch.bytes, batch.reign,
                                              understudy_ ? understudy_->oldest() : 0});
  in_flight_.push_back(wire::cost_of(batch.bytes));
  uplink_.in_flight_bytes += in_flight_.back();
  ++uplink_.in_flight_batches;
}

void Outbox::land_first() {
  uplink_.in_flight_bytes -= in_flight_.front();
  --uplink_.in_flight_batches;
  in_flight_.pop_front();
}

void Outbox::on(const wire::Standing& standing) {
  // Before our own Claim it says nothing of whether this is the claim that we were granted.
  if (stage_ != Stage::claiming && stage_ != Stage::claimed) return;
  stage_ = Stage::claimed;
  set_strength(standing.strength);
  // If a durable subscription is deleted under its subscriber, that must not make it skip ahead.
  options_.start = {wire::StartKind::offset, 0, 0};
  if (const Index reign = standing.owns ? standing.reign : Index{0};
      understudy_ && reign != reign_) {
    seal();  // What came before is refused, as of another reign, and so comes again in its turn.
    reign_ = reign;
    stored_ = standing.owns ? standing.last_mark : std::nullopt;
    if (standing.owns) replay();
  }
  if (role_ && role_->owns == standing.owns && role_->owner == standing.owner) return;
  role_ = {standing.owns, standing.owner};
  uplink_.out.events.push_back({id_, *role_});
}

void Outbox::on(const wire::Verdict& verdict) {
  if (in_flight_.empty()) return;
  uplink_.answered_bytes += in_flight_.front();
  land_first();
  if (sent_ == 0 || sealed_.front().sequence != verdict.sequence) return;  // It has timed out.

  if (verdict.ruling == wire::Ruling::committed) {
    settle_first(Fate::committed, verdict.first_offset, "");
  } else if (verdict.ruling == wire::Ruling::standby) {
    settle_first(Fate::standby, {}, "");
  } else if (verdict.ruling == wire::Ruling::no_room) {
    settle_first(Fate::rejected, {}, "the brokers' disks are full");
  } else {
    settle_first(Fate::rejected, {}, uplink_.too_large("message"));
  }
}

void Outbox::on(const wire::ClaimEnded&) {
  if (stage_ == Stage::releasing) return end(std::nullopt);
  if (!role_) return;  // The echo of a loss that we have already dealt with.

  // The verdicts went with the claim, so sending those batches again could store them twice.
  while (!sealed_.empty() && sealed_.front().sequence) {
    settle_first(Fate::unknown, {}, "the publisher's claim ended before the answer came");
  }
  if (role_->owns) uplink_.out.events.push_back({id_, RoleChanged{false, ""}});
  role_.reset();
  on_connection_lost();
}

void Outbox::on_connection_lost() {
  if (stage_ != Stage::ended) stage_ = Stage::unannounced;
  sent_ = 0;
  while (!in_flight_.empty()) land_first();
}

void Outbox::tick() {
  // Time starts at the first tick that a batch sees, so that no message times out early.
  seal();
  for (auto batch = sealed_.rbegin(); batch != sealed_.rend() && !batch->deadline; ++batch) {
    batch->deadline = uplink_.now + options_.timeout;
  }
  while (!sealed_.empty() && sealed_.front().deadline <= uplink_.now) {
    give_up_first("no answer came within " + format_duration(options_.timeout));
  }
}

void Outbox::give_up(const std::string& cause) {
  seal();
  while (!sealed_.empty()) give_up_first(cause);
}

void Outbox::give_up_first(const std::string& cause) {
  const bool is_dropped = options_.shed_above_bytes && !sealed_.front().sequence;
  settle_first(is_dropped ? Fate::dropped : Fate::unknown, {}, cause);
}

void Outbox::end(std::optional<Error> error) {
  seal();
  while (!sealed_.empty()) {
    const bool was_sent = sealed_.front().sequence.has_value();
    settle_first(was_sent ? Fate::unknown : Fate::rejected, {}, error ? error->message : "");
  }
  on_connection_lost();
  stage_ = Stage::ended;
  uplink_.out.events.push_back({id_, Ended{std::move(error)}});
}

/// And those behind it whose fate is foregone, so that the first is always one to send.
void Outbox::settle_first(Fate fate, Offset first_offset, std::string cause) {
  Settled settled{0, fate, first_offset, std::move(cause)};
  do {
    const Batch& batch = sealed_.front();
    if (batch.foregone) settled = *batch.foregone;
    settled.count = batch.count;
    settled_ += batch.count;
    uplink_.out.events.push_back({id_, settled});
    const bool is_lost = fate == Fate::rejected || fate == Fate::unknown;
    if (batch.replayed && batch.reign == reign_ && is_lost)
      uplink_.out.events.push_back({id_, *batch.replayed});
    unsettled_bytes_ -= wire::cost_of(batch.bytes);
    sealed_.pop_front();
    if (sent_ > 0) --sent_;
  } while (!sealed_.empty() && sealed_.front().foregone);
}

}  // namespace tanist::client
