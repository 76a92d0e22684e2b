#include "client/mqtt/core/outbound.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

constexpr Duration longest_deal = 5s;

PacketType first_answer_to(const Delivery& delivery) {
  return delivery.message.qos == Qos::exactly_once ? PacketType::pubrec : PacketType::puback;
}

}  // namespace

Outbound::Outbound(Peer& peer, const std::unique_ptr<Stream>& stream)
    : peer_(peer), stream_(stream) {
  std::map<std::uint64_t, PacketId> in_order;
  for (const auto& [id, message] : peer_.session()->in_flight) in_order[message.number] = id;
  for (const auto& [number, id] : in_order) waiting_.push_back({.id = id, .is_duplicate = true});
}

std::size_t Outbound::window() const {
  return std::min<std::size_t>(Limits::max_in_flight, peer_.out.terms().receive_maximum);
}

bool Outbound::is_socket_full() const {
  return !stream_ || stream_->unsent_bytes() + peer_.out.size() >= Limits::max_unsent_bytes;
}

bool Outbound::has_room() const {
  const std::size_t count = waiting_.size() + sent_.size() + dealt_.size();
  if (peer_.failure || is_socket_full() || count >= window()) return false;
  if (!peer_.is_persistent) return bytes_ < Limits::max_in_flight_bytes;

  const Session* session = peer_.session();

  return session != nullptr && bytes_ + session->in_flight_bytes < Limits::max_in_flight_bytes &&
         (count == 0 || peer_.context.table.in_flight_bytes() < Limits::max_total_in_flight_bytes);
}

/// Sessions that have gone away with large messages thus cannot stop the small ones of the others.
bool Outbound::takes_large() const {
  return !peer_.is_persistent ||
         peer_.context.table.in_flight_bytes() < 2 * Limits::max_total_in_flight_bytes;
}

bool Outbound::takes(const ApplicationMessage& message) const {
  return message.footprint() <= Limits::small_message_bytes || takes_large();
}

bool Outbound::is_recorded(const Delivery& delivery) const {
  return peer_.is_persistent && delivery.message.qos != Qos::at_most_once;
}

bool Outbound::fits_in_record(const Delivery& delivery) {
  if (peer_.context.fits_in_record(delivery)) return true;
  ++peer_.context.stats.too_large;
  peer_.context.warn(fmt::format("a message on {} is too large for the session {} (--max-packet)",
                                 quote(delivery.message.topic), quote(peer_.key.client_id)));
  return false;
}

void Outbound::add(Delivery delivery, const std::string& filter, const Cursor& cursor,
                   bool moves_overlapping) {
  if (!is_recorded(delivery)) return add_unrecorded(std::move(delivery), nullptr);
  if (!fits_in_record(delivery)) return;
  Waiting& waiting = waiting_.emplace_back(Waiting{.bytes = delivery.message.footprint()});
  bytes_ += waiting.bytes;
  peer_.context.journal.append(
      Queued{peer_.key, filter, cursor, moves_overlapping, std::move(delivery)},
      [this, &waiting](const Applied& applied) {
        bytes_ -= std::exchange(waiting.bytes, 0);
        waiting.id = applied.id;
        peer_.wake();
      });
}

void Outbound::add_job(Delivery delivery, std::unique_ptr<Cluster::Job> job) {
  peer_.wake();
  if (!is_recorded(delivery)) return add_unrecorded(std::move(delivery), std::move(job));
  if (!fits_in_record(delivery)) return job->finish({});
  bytes_ += dealt_.emplace_back(peer_.context.now, delivery.message.footprint()).second;
  job->finish(encode_record(Dealt{peer_.key.client_id, peer_.producer, std::move(delivery)}));
}

void Outbound::on_dealt(PacketId id) {
  if (!dealt_.empty()) {
    bytes_ -= dealt_.front().second;
    dealt_.pop_front();
  }
  waiting_.push_back({.id = id});
  peer_.wake();
}

void Outbound::add_unrecorded(Delivery delivery, std::unique_ptr<Cluster::Job> job) {
  const Qos qos = delivery.message.qos;
  const std::size_t bytes = delivery.message.footprint();
  if (qos != Qos::at_most_once) {
    do {
      last_id_ = next_after(last_id_);
    } while (sent_.contains(last_id_));
    if (write(delivery, last_id_, false)) {
      bytes_ += bytes;
      // Only at QoS 1 may another member get what this one has been sent.
      sent_.emplace(last_id_, Sent{first_answer_to(delivery), bytes,
                                   qos == Qos::at_least_once ? std::exchange(job, {}) : nullptr});
    }
  } else if (waiting_.empty()) {
    write(delivery, {}, false);
  } else {
    bytes_ += bytes;
    waiting_.push_back({.unrecorded = std::move(delivery), .bytes = bytes});
  }
  if (job) job->finish({});
}

bool Outbound::write(const Delivery& delivery, PacketId id, bool is_duplicate) {
  const bool fits = peer_.out.publish(delivery, id, is_duplicate);
  Stats& stats = peer_.context.stats;
  ++(fits ? stats.sent.at(raw(delivery.message.qos)) : stats.too_large);
  return fits;
}

void Outbound::send() {
  const Session* session = waiting_.empty() ? nullptr : peer_.session();
  for (; session != nullptr && !waiting_.empty() && !is_socket_full(); waiting_.pop_front()) {
    const Waiting& next = waiting_.front();
    if (next.unrecorded) {
      bytes_ -= next.bytes;
      write(*next.unrecorded, {}, false);
    } else if (!next.id || sent_.size() >= window()) {
      return;
    } else if (const auto found = session->in_flight.find(*next.id);
               found != session->in_flight.end()) {
      send_recorded(found->second, *next.id, next.is_duplicate);
    }
  }
}

void Outbound::send_recorded(const InFlight& message, PacketId id, bool is_duplicate) {
  if (message.is_released) {
    sent_[id] = {PacketType::pubcomp};
    peer_.out.acknowledge({PacketType::pubrel, id});
  } else if (write(message.delivery, id, is_duplicate)) {
    sent_[id] = {first_answer_to(message.delivery)};
  } else {
    finish(id);
  }
}

void Outbound::on(const Acknowledgement& acknowledgement) {
  const auto& [type, id, answer] = acknowledgement;
  auto found = sent_.find(id);
  if (found == sent_.end()) {
    // A client may answer what an earlier connection has sent, before this one has sent it again.
    const auto resent = std::ranges::find(waiting_, id, &Waiting::id);
    const Session* session = peer_.session();
    if (resent == waiting_.end() || !resent->is_duplicate || session == nullptr) {
      if (type == PacketType::pubrec && !answer.is_failure())
        peer_.out.acknowledge({PacketType::pubrel, id, {Reason::packet_id_not_found}});
      return;
    }
    const InFlight& message = session->in_flight.at(id);
    if (message.is_released) return;
    waiting_.erase(resent);
    found = sent_.emplace(id, Sent{first_answer_to(message.delivery)}).first;
  }
  Sent& sent = found->second;
  if (type != sent.awaited) {
    if (type == PacketType::pubrec && sent.awaited != PacketType::puback) return;  // A repeat.
    return peer_.fail({Reason::protocol_error, "a message has the wrong kind of answer"});
  }
  if (type == PacketType::pubrec && !answer.is_failure()) return release(id);
  if (sent.job) sent.job->finish({});
  bytes_ -= sent.bytes;
  sent_.erase(found);
  finish(id);
}

/// After its PUBREL a client takes the packet id for a new message, so no gateway may then send the
/// PUBLISH again (M1).
void Outbound::release(PacketId id) {
  sent_.at(id).awaited = PacketType::pubcomp;
  if (!peer_.is_persistent) return peer_.out.acknowledge({PacketType::pubrel, id});
  peer_.context.journal.append(Released{peer_.key, id}, [this, id](const Applied& applied) {
    if (applied.is_accepted) peer_.out.acknowledge({PacketType::pubrel, id});
    peer_.wake();
  });
}

void Outbound::finish(PacketId id) {
  if (!peer_.is_persistent) return;
  peer_.context.journal.append(Delivered{peer_.key, id}, [this](const Applied&) { peer_.wake(); });
}

void Outbound::tick() {
  for (; !dealt_.empty() && peer_.context.now - dealt_.front().first > longest_deal;
       dealt_.pop_front())
    bytes_ -= dealt_.front().second;
}

}  // namespace tanist::mqtt
