#include "client/mqtt/state/session_table.hpp"

#include <algorithm>

#include "client/mqtt/state/filters.hpp"

namespace tanist::mqtt {
namespace {

/// A longer step between two commit times may be one of the wall clock.
constexpr Duration longest_clock_step = 1min;

/// No message waits for a subscription at QoS 0, so it need not read what it has missed. But one
/// that overlaps another must, since that one takes what it has passed for delivered (M4).
void skip_what_has_not_waited(Session& session, Index now) {
  for (auto& [filter, subscription] : session.subscriptions) {
    const auto keeps_for_it = [&filter = filter](const auto& other) {
      return other.second.options.qos > Qos::at_most_once && overlap(filter, other.first);
    };
    if (subscription.options.qos > Qos::at_most_once || is_shared(filter) ||
        std::ranges::any_of(session.subscriptions, keeps_for_it))
      continue;
    subscription.since = now;
    subscription.cursor = {subscription.cursor.retained_after, now};
  }
}

void move_all_to(const Cursor& cursor, const std::string& topic, Session& session) {
  for (auto& [filter, subscription] : session.subscriptions) {
    if (!is_shared(filter) && matches(filter, topic) && !is_hidden_from(filter, topic) &&
        subscription.since <= cursor.entry)
      subscription.cursor = cursor;
  }
}

}  // namespace

const Session* SessionTable::find(const std::string& client_id) const {
  const auto found = sessions_.find(client_id);
  return found == sessions_.end() ? nullptr : &found->second;
}

const Session* SessionTable::find(const ConnectionKey& key) const {
  const Session* session = find(key.client_id);
  return session != nullptr && session->epoch == key.epoch && session->gateway ? session : nullptr;
}

std::size_t SessionTable::bytes() const {
  return 128 * (sessions_.size() + subscriptions_) + in_flight_bytes_ + retained_.bytes() +
         wills_.bytes();
}

/// A connection that has been taken over, or whose gateway is dead, changes nothing (M2).
void SessionTable::on(auto& record) {
  applied_.is_accepted = find(record.connection) != nullptr;
  if (applied_.is_accepted) change(sessions_.at(record.connection.client_id), record);
}

std::optional<Applied> SessionTable::apply(Numbered record, const Place& place) {
  if (record.number == 0) gateways_.try_emplace(record.gateway);
  const auto author = gateways_.find(record.gateway);
  if (author == gateways_.end() || author->second.next_number != record.number) return std::nullopt;
  ++author->second.next_number;
  author->second.last_record = place.offset;

  author_ = record.gateway;
  applied_ = {place, true};
  advance_clock();
  std::visit([this](auto& change) { on(change); }, record.change);
  return applied_;
}

Applied SessionTable::apply(Dealt record, const Place& place) {
  applied_ = {place};
  const auto found = sessions_.find(record.client_id);
  if (found != sessions_.end() && found->second.producer == record.session)
    enqueue(found->second, std::move(record.delivery));
  return applied_;
}

void SessionTable::advance_clock() {
  const Duration now = applied_.place.committed_at;
  clock_ +=
      std::clamp(now - std::exchange(last_commit_time_, now), Duration::zero(), longest_clock_step);
  retained_.expire(now);
  wills_.on_time(clock_, cause());
  while (!endings_.empty() && endings_.begin()->first <= clock_)
    end_session(endings_.begin()->second);
}

void SessionTable::add_session(const std::string& client_id, Session session) {
  for (const auto& [filter, subscription] : session.subscriptions)
    count_filter(filter, subscription.since, true);
  for (const auto& [id, message] : session.in_flight)
    session.in_flight_bytes += message.is_released ? 0 : message.delivery.message.footprint();
  in_flight_bytes_ += session.in_flight_bytes;
  if (!session.gateway) endings_.emplace(session.ends_at, client_id);
  sessions_.emplace(client_id, std::move(session));
}

void SessionTable::end_session(const std::string& client_id) {
  const auto ended = sessions_.extract(client_id);
  const Session& session = ended.mapped();
  for (const auto& [filter, subscription] : session.subscriptions)
    count_filter(filter, subscription.since, false);
  in_flight_bytes_ -= session.in_flight_bytes;
  endings_.erase({session.ends_at, ended.key()});
  wills_.on_session_ended({ended.key(), session.epoch}, cause());
}

void SessionTable::disconnect(const std::string& client_id) {
  Session& session = sessions_.at(client_id);
  session.gateway.reset();
  if (session.expiry_seconds == 0) return end_session(client_id);
  session.ends_at = clock_ + std::chrono::seconds(session.expiry_seconds);
  endings_.emplace(session.ends_at, client_id);
}

void SessionTable::count_filter(const std::string& filter, Index since, bool is_added) {
  is_added ? ++subscriptions_ : --subscriptions_;
  if (!is_shared(filter)) return;
  std::size_t& sessions = shares_[{filter, since}];
  if ((is_added ? ++sessions : --sessions) == 0) shares_.erase({filter, since});
}

void SessionTable::on(Heartbeat&) {
  std::vector<Offset>& heartbeats = gateways_.at(author_).heartbeats;
  if (!heartbeats.empty()) wills_.drop_superseded_before(heartbeats.back(), author_);
  if (heartbeats.size() == fatal_heartbeats) heartbeats.erase(heartbeats.begin());
  heartbeats.push_back(applied_.place.offset);
  if (heartbeats.size() < fatal_heartbeats) return;
  for (const auto& [id, gateway] : std::map(gateways_)) {
    if (gateway.last_record < heartbeats.front()) remove_gateway(id);
  }
}

void SessionTable::remove_gateway(GatewayId dead) {
  gateways_.erase(dead);
  wills_.on_gateway_died(dead, author_);
  std::vector<ConnectionKey> lost;
  for (const auto& [client_id, session] : sessions_) {
    if (session.gateway == dead) lost.push_back({client_id, session.epoch});
  }
  for (const ConnectionKey& key : lost) {
    wills_.on_disconnected(key, clock_, cause());
    disconnect(key.client_id);
  }
}

void SessionTable::on(Connected& record) {
  const std::string& client_id = record.client_id;
  const Offset epoch = applied_.place.offset;
  if (const Session* old = find(client_id)) {
    applied_.is_accepted = old->user == record.user;
    if (!applied_.is_accepted) return;
    applied_.was_known = !record.clean_start && old->expiry_seconds > 0;
    wills_.on_reconnected({client_id, old->epoch}, epoch, applied_.was_known);
    if (!applied_.was_known) end_session(client_id);
  }
  Session& session =
      sessions_.try_emplace(client_id, Session{record.user, record.producer}).first->second;
  endings_.erase({session.ends_at, client_id});
  session.expiry_seconds = record.expiry_seconds;
  session.epoch = epoch;
  session.gateway = author_;
  skip_what_has_not_waited(session, applied_.place.entry);
  if (!record.will) return;
  wills_.add({client_id, epoch}, {std::move(*record.will),
                                  ProducerId{raw(session.producer) + raw(epoch) + 1}, author_});
}

/// The will is the connection's own, so this settles it even after a takeover.
void SessionTable::on(Disconnected& record) {
  const ConnectionKey& key = record.connection;
  record.sends_will ? wills_.on_disconnected(key, clock_, cause()) : wills_.drop(key);
  if (find(key) == nullptr) return;
  sessions_.at(key.client_id).expiry_seconds = record.expiry_seconds;
  disconnect(key.client_id);
}

void SessionTable::on(Retained& record) {
  applied_.is_accepted = !record.connection || find(*record.connection) != nullptr;
  if (applied_.is_accepted) retain(std::move(record.message));
}

void SessionTable::retain(ApplicationMessage message) {
  retained_.put({std::move(message), applied_.place.offset, applied_.place.committed_at});
}

void SessionTable::on(WillSettled& record) { wills_.drop(record.connection); }

/// Subscribing again keeps the live position, or a client that does so at every start would lose
/// what has waited for it (M4).
void SessionTable::change(Session& session, Subscribed& record) {
  const Index entry = applied_.place.entry;
  const auto share = shares_.lower_bound({record.filter});
  const Index since =
      share != shares_.end() && share->first.filter == record.filter ? share->first.since : entry;
  const auto [found, is_new] = session.subscriptions.try_emplace(
      record.filter,
      SubscriptionState{
          .since = since, .subscribed_at = applied_.place.offset, .cursor{.entry = entry}});
  if (is_new) count_filter(record.filter, since, true);
  SubscriptionState& subscription = found->second;
  subscription.options = record.options;
  const RetainHandling handling = record.options.retain_handling;
  if (is_shared(record.filter) || handling == RetainHandling::never ||
      (handling == RetainHandling::if_new && !is_new))
    return;
  subscription.renewed_at = applied_.place.offset;
  subscription.cursor.retained_after = "";
}

void SessionTable::change(Session& session, Unsubscribed& record) {
  if (const auto removed = session.subscriptions.extract(record.filter))
    count_filter(record.filter, removed.mapped().since, false);
}

void SessionTable::change(Session& session, Advanced& record) {
  const auto found = session.subscriptions.find(record.filter);
  if (found != session.subscriptions.end()) found->second.cursor = std::move(record.cursor);
}

/// A message that is sent again gets its first sequence, or is refused as it was before. A later
/// sequence would hide the messages that were received after it (M3).
void SessionTable::change(Session& session, Received& record) {
  const auto [found, is_new] = session.received.try_emplace(record.id);
  std::optional<Offset>& sequence = found->second;
  if (is_new || (!sequence && !record.is_duplicate)) {
    sequence = applied_.place.offset;
    if (record.retained) retain(std::move(*record.retained));
  }
  applied_.sequence = sequence;
}

void SessionTable::change(Session& session, Refused& record) { session.received[record.id] = {}; }

void SessionTable::change(Session& session, Completed& record) {
  const auto completed = session.received.extract(record.id);
  applied_.was_known = completed && completed.mapped();
}

void SessionTable::change(Session& session, Queued& record) {
  if (record.moves_overlapping) move_all_to(record.cursor, record.delivery.message.topic, session);
  Advanced advanced{{}, std::move(record.filter), std::move(record.cursor)};
  change(session, advanced);
  enqueue(session, std::move(record.delivery));
}

void SessionTable::enqueue(Session& session, Delivery delivery) {
  applied_.is_accepted = session.in_flight.size() < UINT16_MAX;  // Gateways stay far below.
  if (!applied_.is_accepted) return;
  do {
    session.last_id = next_after(session.last_id);
  } while (session.in_flight.contains(session.last_id));
  applied_.id = session.last_id;
  session.in_flight_bytes += delivery.message.footprint();
  in_flight_bytes_ += delivery.message.footprint();
  session.in_flight.emplace(session.last_id, InFlight{session.queued++, std::move(delivery)});
}

void SessionTable::forget_message(Session& session, InFlight& message) {
  if (std::exchange(message.is_released, true)) return;
  const std::size_t bytes = std::exchange(message.delivery, {}).message.footprint();
  session.in_flight_bytes -= bytes;
  in_flight_bytes_ -= bytes;
}

void SessionTable::change(Session& session, Released& record) {
  const auto found = session.in_flight.find(record.id);
  if (found != session.in_flight.end()) forget_message(session, found->second);
}

void SessionTable::change(Session& session, Delivered& record) {
  if (const auto delivered = session.in_flight.extract(record.id))
    forget_message(session, delivered.mapped());
}

}  // namespace tanist::mqtt
