#include "client/mqtt/state/wills.hpp"

namespace tanist::mqtt {

void Wills::add(const ConnectionKey& key, PendingWill will) {
  bytes_ += will.will.message.footprint();
  if (will.stage == WillStage::superseded) superseded_.insert(key);
  if (will.stage == WillStage::delayed) delayed_.emplace(will.due_at, key);
  if (will.stage == WillStage::due) due_.insert(key);
  wills_.emplace(key, std::move(will));
}

/// `key` may be the one in an index, so the copy in `wills_` is used from the first step on.
std::optional<PendingWill> Wills::take(const ConnectionKey& key) {
  const auto taken = wills_.extract(key);
  if (!taken) return std::nullopt;
  bytes_ -= taken.mapped().will.message.footprint();
  superseded_.erase(taken.key());
  delayed_.erase({taken.mapped().due_at, taken.key()});
  due_.erase(taken.key());
  return std::move(taken.mapped());
}

void Wills::drop(const ConnectionKey& key) { take(key); }

bool Wills::is_at(const ConnectionKey& key, WillStage stage) const {
  const auto found = wills_.find(key);
  return found != wills_.end() && found->second.stage == stage;
}

void Wills::make_due(const ConnectionKey& key, Cause cause) {
  PendingWill will = *take(key);
  will.stage = WillStage::due;
  will.gateway = cause.author;
  will.stage_since = cause.record;
  add(key, std::move(will));
}

void Wills::on_disconnected(const ConnectionKey& key, Duration now, Cause cause) {
  if (is_at(key, WillStage::superseded)) return make_due(key, cause);
  if (!is_at(key, WillStage::armed)) return;
  PendingWill will = *take(key);
  will.stage = WillStage::delayed;
  will.due_at = now + std::chrono::seconds(will.will.delay_seconds);
  add(key, std::move(will));
  on_time(now, cause);
}

void Wills::on_reconnected(const ConnectionKey& old, Offset epoch, bool keeps_session) {
  if (keeps_session && is_at(old, WillStage::delayed)) drop(old);
  if (!is_at(old, WillStage::armed)) return;
  PendingWill will = *take(old);
  if (keeps_session && will.will.delay_seconds > 0) return;
  will.stage = WillStage::superseded;
  will.stage_since = epoch;
  add(old, std::move(will));
}

void Wills::on_session_ended(const ConnectionKey& key, Cause cause) {
  if (is_at(key, WillStage::delayed)) make_due(key, cause);
}

void Wills::on_time(Duration now, Cause cause) {
  while (!delayed_.empty() && delayed_.begin()->first <= now)
    make_due(ConnectionKey(delayed_.begin()->second), cause);
}

void Wills::drop_superseded_before(Offset heartbeat, GatewayId author) {
  for (const ConnectionKey& key : std::set(superseded_)) {
    const PendingWill& will = wills_.at(key);
    if (will.gateway != author && will.stage_since < heartbeat) drop(key);
  }
}

void Wills::on_gateway_died(GatewayId dead, GatewayId survivor) {
  for (const ConnectionKey& key : due_) {
    if (GatewayId& publisher = wills_.at(key).gateway; publisher == dead) publisher = survivor;
  }
}

bool Wills::is_unsettled(const std::string& client_id) const {
  const auto has_one = [&](const std::set<ConnectionKey>& keys) {
    const auto first = keys.lower_bound({client_id});
    return first != keys.end() && first->client_id == client_id;
  };
  return has_one(superseded_) || has_one(due_);
}

}  // namespace tanist::mqtt
