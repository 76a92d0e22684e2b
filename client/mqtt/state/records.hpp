#pragma once

#include <variant>

#include "client/mqtt/protocol/message.hpp"
#include "coordination/base/ids.hpp"
#include "coordination/base/result.hpp"
#include "coordination/base/time.hpp"

// The messages of the journal. The declarations are the format, as in coordination/wire/codec.hpp.
namespace tanist::mqtt {

enum class GatewayId : std::uint64_t {};   // Random; one run of a gateway.
enum class ProducerId : std::uint64_t {};  // Random; one session, from its start to its end.

/// Names one connection, in the whole cluster and for good.
struct ConnectionKey {
  std::string client_id;
  Offset epoch{};  // That of its `Connected`.

  auto operator<=>(const ConnectionKey&) const = default;
};

/// What a subscription has yet to get: first retained messages, and then the live ones.
struct Cursor {
  std::optional<std::string> retained_after{};  // While some are left: the last one's topic.
  Index entry{};
  Offset next{};  // In that entry's batch.

  bool operator==(const Cursor&) const = default;
};

struct Heartbeat {};

struct Connected {
  std::string client_id;
  std::string user;
  bool clean_start;
  std::uint32_t expiry_seconds;
  ProducerId producer;  // If the session is new.
  std::optional<Will> will{};
};

struct Disconnected {
  ConnectionKey connection;
  bool sends_will;
  std::uint32_t expiry_seconds;
};

struct Subscribed {
  ConnectionKey connection;
  std::string filter;
  SubscriptionOptions options;
};

struct Unsubscribed {
  ConnectionKey connection;
  std::string filter;
};

/// The subscription has passed messages that needed no record.
struct Advanced {
  ConnectionKey connection;
  std::string filter;
  Cursor cursor;
};

struct Retained {
  ApplicationMessage message;

  /// If its client would send it again. A connection that has been taken over could then replace a
  /// later message (M2).
  std::optional<ConnectionKey> connection{};
};

/// The client has sent a QoS 2 message, which is about to be published.
struct Received {
  ConnectionKey connection;
  PacketId id;
  bool is_duplicate;
  std::optional<ApplicationMessage> retained{};  // Only the first time counts.
};

/// That message is not stored, and the client is about to be told so.
struct Refused {
  ConnectionKey connection;
  PacketId id;
};

/// The client has sent its PUBREL.
struct Completed {
  ConnectionKey connection;
  PacketId id;
};

/// A QoS 1 or 2 message is about to be sent to the client.
struct Queued {
  ConnectionKey connection;
  std::string filter;
  Cursor cursor;           // After this message.
  bool moves_overlapping;  // The other subscriptions that match it have come just as far.
  Delivery delivery;
};

/// The client has sent its PUBREC.
struct Released {
  ConnectionKey connection;
  PacketId id;
};

/// The client has sent its PUBACK or PUBCOMP.
struct Delivered {
  ConnectionKey connection;
  PacketId id;
};

struct WillSettled {
  ConnectionKey connection;
};

using Change =
    std::variant<Heartbeat, Connected, Disconnected, Subscribed, Unsubscribed, Advanced, Retained,
                 Received, Refused, Completed, Queued, Released, Delivered, WillSettled>;

struct Numbered {
  GatewayId gateway;
  std::uint64_t number;  // From 0.
  Change change;
};

/// As `Queued`, for a job of a shared subscription. It is that job's result.
struct Dealt {
  std::string client_id;
  ProducerId session;
  Delivery delivery;
};

struct SnapshotPart {
  GatewayId gateway;
  Offset taken_at;  // It has the effect of all records before this one.
  std::uint32_t index;
  std::uint32_t count;
  std::string bytes;
};

using Record = std::variant<Numbered, Dealt, SnapshotPart>;

/// A record is larger than the `size()` of its message by this at most.
constexpr std::size_t record_overhead_bytes = 2048;

/// Where a record is in the journal.
struct Place {
  Offset offset{};
  Index entry{};
  Duration committed_at{};  // Since 1970.
};

std::string encode_record(const Record& record);
Result<Record> decode_record(std::string_view bytes);

}  // namespace tanist::mqtt
