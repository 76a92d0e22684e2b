// The table as bytes. The declarations are the format, as those of the records are.
#include "client/mqtt/state/session_table.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::mqtt {
namespace {

template <class Key, class Value>
struct Pair {
  Key key;
  Value value;
};

template <class Key, class Value>
using Pairs = std::vector<Pair<Key, Value>>;

struct SavedSession {
  std::string client_id;
  std::string user;
  ProducerId producer;
  std::uint32_t expiry_seconds;
  Offset epoch;
  std::optional<GatewayId> gateway;
  Duration ends_at;
  Pairs<std::string, SubscriptionState> subscriptions;
  Pairs<PacketId, std::optional<Offset>> received;
  Pairs<PacketId, InFlight> in_flight;
  std::uint64_t queued;
  PacketId last_id;
};

struct SavedTable {
  Duration clock;
  Duration last_commit_time;
  Pairs<GatewayId, SessionTable::GatewayState> gateways;
  Pairs<ConnectionKey, PendingWill> wills;
  std::vector<SavedSession> sessions{};
  std::vector<RetainedMessage> retained{};
};

template <class Key, class Value>
Pairs<Key, Value> to_pairs(const std::map<Key, Value>& map) {
  Pairs<Key, Value> pairs;
  for (const auto& [key, value] : map) pairs.push_back({key, value});
  return pairs;
}

template <class Key, class Value>
std::map<Key, Value> to_map(Pairs<Key, Value>& pairs) {
  std::map<Key, Value> map;
  for (auto& [key, value] : pairs) map.emplace(std::move(key), std::move(value));
  return map;
}

}  // namespace

std::string SessionTable::snapshot() const {
  SavedTable saved{clock_, last_commit_time_, to_pairs(gateways_), to_pairs(wills_.all())};
  for (const auto& [client_id, one] : sessions_) {
    saved.sessions.push_back({client_id, one.user, one.producer, one.expiry_seconds, one.epoch,
                              one.gateway, one.ends_at, to_pairs(one.subscriptions),
                              to_pairs(one.received), to_pairs(one.in_flight), one.queued,
                              one.last_id});
  }
  for (const auto& [topic, retained] : retained_.all()) saved.retained.push_back(retained);
  const wire::Frame frame = wire::codec::encode(saved);
  saved = {};  // So that the table is not in memory four times.
  return std::string(frame.head.view());
}

Result<SessionTable> SessionTable::from_snapshot(std::string_view bytes) {
  Result<SavedTable> saved =
      wire::codec::decode<SavedTable>({Bytes(nullptr, bytes), {}}, "snapshot");
  TRY(saved);
  SessionTable table;
  table.clock_ = saved->clock;
  table.last_commit_time_ = saved->last_commit_time;
  table.gateways_ = to_map(saved->gateways);
  for (auto& [key, will] : saved->wills) table.wills_.add(key, std::move(will));
  for (SavedSession& one : saved->sessions) {
    table.add_session(one.client_id,
                      {one.user, one.producer, one.expiry_seconds, one.epoch, one.gateway,
                       one.ends_at, to_map(one.subscriptions), to_map(one.received),
                       to_map(one.in_flight), one.queued, one.last_id});
  }
  for (RetainedMessage& retained : saved->retained) table.retained_.put(std::move(retained));
  return table;
}

}  // namespace tanist::mqtt
