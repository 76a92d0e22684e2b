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

/// Only a publisher that fires and forgets drops: it gives up on a message that has never left.
enum class Fate { committed, standby, rejected, unknown, dropped };

/// The fate of a publisher's next `count` messages, in the order in which they were published.
struct Settled {
  std::uint64_t count;
  Fate fate;
  Offset first_offset{};
  std::string cause{};
};

/// A gapless publisher could not fill in the marks between these two.
struct FellShort {
  std::optional<wire::Mark> after;
  wire::Mark before;
};

/// Both are 0 with a wildcard, and for a durable subscriber that stands by.
struct Started {
  Offset start;
  Offset end;
};

/// `Core::take` has something, after it had nothing.
struct Readable {};

/// The last event of a handle.
struct Ended {
  std::optional<Error> error;
};

struct Event {
  using What = std::variant<RoleChanged, Settled, FellShort, Started, Readable, wire::Called,
                            wire::Returned, wire::Report, Ended>;
  HandleId handle;
  What what;
};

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
