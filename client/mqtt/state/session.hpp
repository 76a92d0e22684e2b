#pragma once

#include <map>

#include "client/mqtt/state/records.hpp"

namespace tanist::mqtt {

struct SubscriptionState {
  SubscriptionOptions options;
  Index since;           // It has no part in the messages of earlier entries.
  Offset subscribed_at;  // Its first `Subscribed`,
  Offset renewed_at;     // and the last that asked for the retained messages.
  Cursor cursor;
};

/// A QoS 1 or 2 message on its way to the client.
struct InFlight {
  std::uint64_t number;  // Its order among those of the session.
  Delivery delivery;
  bool is_released = false;  // Then the message is gone, and only its packet id is in use.
};

/// What the cluster knows of one client id.
struct Session {
  std::string user;
  ProducerId producer{};
  std::uint32_t expiry_seconds = 0;
  Offset epoch{};                      // Of its latest connection.
  std::optional<GatewayId> gateway{};  // While that lasts.
  Duration ends_at{};                  // By the table's clock, once it has no connection.
  std::map<std::string, SubscriptionState> subscriptions{};

  // The rest is only for a persistent session.

  /// The sequence of each QoS 2 message that awaits its PUBREL, or none if it was refused.
  std::map<PacketId, std::optional<Offset>> received{};
  std::map<PacketId, InFlight> in_flight{};
  std::uint64_t queued = 0;
  PacketId last_id{};
  std::size_t in_flight_bytes = 0;
};

}  // namespace tanist::mqtt
