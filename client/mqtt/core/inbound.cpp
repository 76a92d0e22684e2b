#include "client/mqtt/core/inbound.hpp"

#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

constexpr Duration longest_publish = 30s;

}  // namespace

/// One packet is always taken, so that a connection is woken by its own answers.
bool Inbound::has_room() const {
  return is_idle() || (bytes_ < Limits::max_waiting_bytes &&
                       peer_.context.waiting_bytes < Limits::max_total_waiting_bytes);
}

Inbound::Item& Inbound::push(Item item) {
  item.bytes = item.publish.message.footprint() + sizeof item;
  item.since = peer_.context.now;
  bytes_ += item.bytes;
  peer_.context.waiting_bytes += item.bytes;
  return items_.emplace_back(std::move(item));
}

void Inbound::add(Publish publish) {
  if (!targets_.resolve_alias(publish)) return;
  const Qos qos = publish.message.qos;
  ++peer_.context.stats.received.at(raw(qos));
  const bool is_repeat = qos == Qos::exactly_once && !unreleased_.insert(publish.id).second;
  if (peer_.is_v5() && unreleased_.size() > Limits::receive_maximum) {
    return peer_.fail({Reason::receive_maximum_exceeded,
                       fmt::format("over {} QoS 2 messages are open", Limits::receive_maximum)});
  }
  publish.message.publisher = peer_.key.client_id;
  Item& item = push({.publish = std::move(publish), .is_repeat = is_repeat});
  if (!is_repeat) item.claim = targets_.claim_for(item.publish.message, item.answer);
}

void Inbound::add_release(PacketId id) {
  Item& item = push({.publish{.id = id}, .is_release = true});
  if (unreleased_.erase(id) == 0) item.answer = {Reason::packet_id_not_found};
}

bool Inbound::is_stored_once(const Item& item) const {
  return peer_.is_persistent && item.publish.message.qos == Qos::exactly_once && !item.is_repeat;
}

Retained Inbound::retention_of(const ApplicationMessage& message) const {
  if (!peer_.is_persistent || message.qos == Qos::at_most_once) return {message};
  return {message, peer_.key};
}

/// A client that gets no answer sends the message again, and those after it. If one of them were
/// stored now, it would come first, and at QoS 2 its sequence would hide this one (M3).
bool Inbound::stops_the_rest(const Item& item) const {
  if (item.is_release || item.publish.message.qos == Qos::at_most_once) return false;
  return item.is_in_doubt || (item.answer.is_failure() && !peer_.is_v5());
}

void Inbound::advance() {
  const std::uint64_t end = first_ + items_.size();
  for (; next_to_record_ < end && record(item_at(next_to_record_)); ++next_to_record_) {
    if (!stopped_at_ && stops_the_rest(item_at(next_to_record_))) stopped_at_ = next_to_record_;
  }
  while (next_to_publish_ < next_to_record_ && publish(item_at(next_to_publish_), next_to_publish_))
    ++next_to_publish_;
  for (; first_ < next_to_publish_ && items_.front().stage == Stage::settled; ++first_) {
    answer(items_.front());
    bytes_ -= items_.front().bytes;
    peer_.context.waiting_bytes -= items_.front().bytes;
    items_.pop_front();
  }
}

/// False while the item waits for its claim.
bool Inbound::record(Item& item) {
  if (item.claim && !item.claim->answer()) {
    item.claim->await_answer(*this);
    return false;
  }
  const ApplicationMessage& message = item.publish.message;
  if (item.claim) item.answer = *item.claim->answer();
  if (item.claim && message.retain && !item.answer.is_failure())
    item.answer = peer_.context.may_retain(message);

  // A ranked publisher may turn out to be a standby, whose message must not be retained (P4).
  const bool retains = message.retain && item.claim && !item.claim->terms().rank;
  if (stopped_at_ || item.is_repeat) {
    item.stage = Stage::settled;
  } else if (item.is_release) {
    record_release(item);
  } else if (item.answer.is_failure()) {
    refuse(item, item.answer);
  } else if (is_stored_once(item)) {
    record_receipt(item, retains);
  } else if (retains) {
    append(item, retention_of(message), [&item](const Applied& applied) {
      item.terms.retained_at = applied.place.offset;
      item.stage = Stage::ready;
    });
  } else {
    item.stage = Stage::ready;
  }
  return true;
}

/// The item stays in the queue, and so in its place in memory, until it is settled.
void Inbound::append(Item& item, Change change, std::function<void(const Applied&)> on_accepted) {
  item.stage = Stage::recording;
  peer_.context.journal.append(
      std::move(change), [this, &item, then = std::move(on_accepted)](const Applied& applied) {
        item.is_in_doubt = !applied.is_accepted;
        applied.is_accepted ? then(applied) : item.settle({Reason::session_taken_over});
        peer_.wake();
      });
}

void Inbound::record_release(Item& item) {
  if (!peer_.is_persistent) return item.settle(item.answer);
  append(item, Completed{peer_.key, item.publish.id}, [&item](const Applied& applied) {
    item.settle({applied.was_known ? Reason::success : Reason::packet_id_not_found});
  });
}

void Inbound::record_receipt(Item& item, bool retains) {
  const Publish& publish = item.publish;
  Received record{peer_.key, publish.id, publish.is_duplicate};
  if (retains) record.retained = publish.message;
  append(item, std::move(record), [this, &item, retains](const Applied& applied) {
    if (!applied.sequence) return item.settle({Reason::unspecified_error, "it was refused before"});
    item.terms.once = {peer_.producer, *applied.sequence};
    if (retains) item.terms.retained_at = applied.sequence;
    item.stage = Stage::ready;
  });
}

void Inbound::refuse(Item& item, Answer answer) {
  item.settle(std::move(answer));
  if (is_stored_once(item) && peer_.is_v5())
    append(item, Refused{peer_.key, item.publish.id},
           [&item](const Applied&) { item.stage = Stage::settled; });
}

/// False while the item has to wait.
bool Inbound::publish(Item& item, std::uint64_t ticket) {
  if (item.stage == Stage::recording) return false;
  if (item.stage != Stage::ready) return true;
  if (item.terms.once && storing_once_ >= first_) {
    // One at a time, since a sequence that is stored hides an earlier one that was not (M3).
    const Item& last = item_at(*storing_once_);
    if (last.stage != Stage::settled) return false;
    if (stops_the_rest(last)) stopped_at_ = std::min(stopped_at_.value_or(ticket), *storing_once_);
  }
  if (stopped_at_ && ticket > *stopped_at_) {
    item.stage = Stage::settled;
    return true;
  }
  if (item.terms.once) storing_once_ = ticket;
  item.stage = Stage::publishing;
  item.claim->publish(item.publish.message, item.terms, *this, ticket);
  return true;
}

void Inbound::on_outcome(std::uint64_t ticket, const Outcome& outcome) {
  Item& item = item_at(ticket);
  const bool is_ranked = item.claim->terms().rank.has_value();
  if (outcome.kind == Outcome::Kind::refused) {
    refuse(item, outcome.refusal);
  } else if (outcome.kind == Outcome::Kind::stored && is_ranked && item.publish.message.retain) {
    append(item, retention_of(item.publish.message), [&item](const Applied&) { item.settle({}); });
  } else if (outcome.kind == Outcome::Kind::stored) {
    item.stage = Stage::settled;
  } else if (outcome.kind == Outcome::Kind::standby && is_ranked) {
    ++peer_.context.stats.standby;
    item.settle({Reason::no_matching_subscribers, "standby"});
  } else {
    item.is_in_doubt = true;
    item.settle({Reason::server_unavailable, "the cluster has not confirmed a message"});
  }
  peer_.wake();
}

void Inbound::answer(Item& item) {
  if (stopped_at_ && first_ > *stopped_at_) return;
  const PacketId id = item.publish.id;
  if (item.is_release) {
    if (!item.is_in_doubt) peer_.out.acknowledge({PacketType::pubcomp, id, item.answer});
    return;
  }
  const ApplicationMessage& message = item.publish.message;
  if (item.answer.is_failure() && item.answer.reason != Reason::session_taken_over) {
    ++peer_.context.stats.refused[raw(item.answer.reason)];
    peer_.context.warn(fmt::format("a message of {} on {} is refused: {}", quote(message.publisher),
                                   quote(message.topic), item.answer.why));
  }
  if (stops_the_rest(item)) {
    stopped_at_ = first_;
    return peer_.fail(item.answer);
  }
  if (message.qos == Qos::at_most_once) return;
  const bool is_two = message.qos == Qos::exactly_once;
  if (is_two && item.answer.is_failure()) unreleased_.erase(id);
  peer_.out.acknowledge({is_two ? PacketType::pubrec : PacketType::puback, id, item.answer});
}

void Inbound::tick() {
  targets_.tick();
  if (!is_idle() && peer_.context.now - items_.front().since > longest_publish)
    peer_.fail({Reason::server_unavailable, "the cluster has not answered a message"});
}

}  // namespace tanist::mqtt
