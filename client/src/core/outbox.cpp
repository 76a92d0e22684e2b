#include "client/src/core/outbox.hpp"

namespace tanist::client {
namespace {

constexpr std::size_t full_batch_bytes = 64_KiB;

/// With fewer batches than this in flight a message leaves at once; with more it waits for company.
/// So batches grow with the load, and no timer delays a lone message.
constexpr std::size_t eager_batches = 3;

/// On a long link answers take too long to wait for, so a message also leaves with the first that
/// comes this much after the last batch.
constexpr Duration longest_gathering = 5ms;

std::string too_large(std::size_t limit) {
  return fmt::format("the message is larger than the limit of {} (--max-message)",
                     format_size(limit));
}

}  // namespace

Outbox::Outbox(HandleId id, wire::ClaimTerms terms, Duration timeout, Uplink& uplink)
    : id_(id), terms_(std::move(terms)), timeout_(timeout), uplink_(uplink) {}

void Outbox::add(std::string_view payload, WallTime sent_at) {
  if (gathering_.size() + payload.size() > full_batch_bytes) seal();
  if (payload.size() <= uplink_.max_message_bytes) {
    gathering_.add(payload, sent_at);
    latest_ = sent_at;
    if (latest_ - latest_sealed_ >= longest_gathering) seal();
    return;
  }

  seal();
  sealed_.push_back({.count = 1, .rejection = too_large(uplink_.max_message_bytes)});
  unsettled_bytes_ += wire::cost_of({});
  settle_rejected();
}

void Outbox::seal() {
  if (gathering_.count() == 0) return;
  latest_sealed_ = latest_;
  const std::uint64_t count = gathering_.count();
  sealed_.push_back({gathering_.finish(), count});
  unsettled_bytes_ += wire::cost_of(sealed_.back().bytes);
}

bool Outbox::has_something_to_send() const {
  if (stage_ == Stage::unannounced) return true;
  return stage_ == Stage::claimed && (can_send_batch() || (closing_ && unsettled_bytes() == 0));
}

bool Outbox::can_send_batch() const {
  if (sent_ == sealed_.size()) return gathering_.count() > 0 && in_flight_.size() < eager_batches;
  return sealed_[sent_].rejection.empty() && in_flight_.size() < wire::max_awaited_batches;
}

void Outbox::send_next() {
  if (closing_ && unsettled_bytes() == 0) {
    uplink_.out.send.emplace_back(wire::Release{id_});
    stage_ = Stage::releasing;
  } else if (stage_ == Stage::unannounced) {
    uplink_.out.send.emplace_back(wire::Claim{id_, role_.has_value(), terms_});
    stage_ = Stage::claiming;
  } else {
    send_batch();
  }
}

void Outbox::send_batch() {
  if (sent_ == sealed_.size()) seal();
  Batch& batch = sealed_[sent_++];
  if (!batch.sequence) batch.sequence = std::exchange(next_sequence_, next_sequence_ + 1);
  uplink_.out.send.emplace_back(
      wire::Publish{id_, *batch.sequence, *sealed_.front().sequence, batch.bytes});
  in_flight_.push_back(wire::cost_of(batch.bytes));
  uplink_.in_flight_bytes += in_flight_.back();
}

void Outbox::on(const wire::Standing& standing) {
  // Before our own Claim it says nothing of whether this is the claim that we were granted.
  if (stage_ != Stage::claiming && stage_ != Stage::claimed) return;
  stage_ = Stage::claimed;
  if (role_ && role_->owns == standing.owns && role_->owner == standing.owner) return;
  role_ = {standing.owns, standing.owner};
  uplink_.out.events.push_back({id_, *role_});
}

void Outbox::on(const wire::Verdict& verdict) {
  if (in_flight_.empty()) return;
  uplink_.in_flight_bytes -= in_flight_.front();
  in_flight_.pop_front();
  if (sent_ == 0 || sealed_.front().sequence != verdict.sequence) return;  // It has timed out.

  if (verdict.ruling == wire::Ruling::committed) {
    settle_first(Fate::committed, verdict.first_offset, "");
  } else if (verdict.ruling == wire::Ruling::standby) {
    settle_first(Fate::standby, {}, "");
  } else if (verdict.ruling == wire::Ruling::no_room) {
    settle_first(Fate::rejected, {}, "the brokers' disks are full");
  } else {
    settle_first(Fate::rejected, {}, too_large(uplink_.max_message_bytes));
  }
  settle_rejected();
}

void Outbox::on(const wire::ClaimEnded&) {
  if (stage_ == Stage::releasing) return end(std::nullopt);
  if (!role_) return;  // The echo of a loss that we have already dealt with.

  // The verdicts went with the claim, so sending those batches again could store them twice.
  while (!sealed_.empty() && sealed_.front().sequence) {
    settle_first(Fate::unknown, {}, "the publisher's claim ended before the answer came");
    settle_rejected();
  }
  if (role_->owns) uplink_.out.events.push_back({id_, RoleChanged{false, ""}});
  role_.reset();
  on_connection_lost();
}

void Outbox::on_connection_lost() {
  if (stage_ != Stage::ended) stage_ = Stage::unannounced;
  sent_ = 0;
  for (const std::size_t cost : std::exchange(in_flight_, {})) uplink_.in_flight_bytes -= cost;
}

void Outbox::tick() {
  // Time starts at the first tick that a batch sees, so that no message times out early.
  seal();
  for (auto batch = sealed_.rbegin(); batch != sealed_.rend() && !batch->deadline; ++batch) {
    batch->deadline = uplink_.now + timeout_;
  }
  while (!sealed_.empty() && sealed_.front().deadline <= uplink_.now) {
    settle_first(Fate::unknown, {}, "no answer came within " + format_duration(timeout_));
    settle_rejected();
  }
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

void Outbox::settle_first(Fate fate, Offset first_offset, std::string cause) {
  const Batch& batch = sealed_.front();
  uplink_.out.events.push_back({id_, Settled{batch.count, fate, first_offset, std::move(cause)}});
  unsettled_bytes_ -= wire::cost_of(batch.bytes);
  sealed_.pop_front();
  if (sent_ > 0) --sent_;
}

void Outbox::settle_rejected() {
  while (!sealed_.empty() && !sealed_.front().rejection.empty()) {
    settle_first(Fate::rejected, {}, sealed_.front().rejection);
  }
}

}  // namespace tanist::client
