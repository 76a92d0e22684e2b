#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "coordination/wire/client_protocol.hpp"

namespace tanist::client {

/// The first one grants the claim.
struct RoleChanged {
  bool owns;
  std::string owner;
};

enum class Fate { committed, standby, rejected, unknown };

/// The fate of a publisher's next `count` messages, in the order in which they were published.
struct Settled {
  std::uint64_t count;
  Fate fate;
  Offset first_offset{};
  std::string cause{};
};

struct Started {
  Offset start;
  Offset end;
};

/// Messages of a subscription. Those of `batch` that lie before `from` are not for it.
struct Delivered {
  Offset first_offset;
  Offset from;
  std::string publisher;
  Bytes batch;
};

struct Missed {
  Offset from;
  Offset to;
};

/// The topic was deleted. The subscription goes on at offset 0.
struct Restarted {};

/// The last event of a handle.
struct Ended {
  std::optional<Error> error;
};

struct Event {
  using What = std::variant<RoleChanged, Settled, Started, Delivered, Missed, Restarted,
                            wire::Report, Ended>;
  HandleId handle;
  What what;
};

/// What a subscription's event holds of its credit, until the application has consumed it.
inline std::size_t cost_of(const Event::What& event) {
  const auto* delivered = std::get_if<Delivered>(&event);
  return wire::cost_of(delivered != nullptr ? delivered->batch : Bytes());
}

struct ConnectionChanged {
  bool connected;
  Epoch epoch;
  BrokerId leader;
  std::string endpoint;
};

/// What the client's core asks of its shell.
struct Effects {
  /// Drop the connection, if there is one, and then dial this endpoint, unless it is empty.
  std::optional<std::string> redial;
  std::vector<wire::Request> send;  // After the redial.
  std::vector<Event> events;
  std::vector<ConnectionChanged> connection_changes;
};

}  // namespace tanist::client
