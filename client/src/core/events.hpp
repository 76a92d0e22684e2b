#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "client/src/core/job.hpp"
#include "coordination/wire/client_protocol.hpp"

namespace tanist::client {

/// The first of these events means that the claim is granted.
struct RoleChanged {
  bool owns;
  std::string owner;
};

/// Every message ends as exactly one of these (P2). Only a fire-and-forget or relaying publisher
/// has `dropped`, for a message that it gave up before sending.
enum class PublishOutcome { committed, standby, rejected, unknown, dropped };

/// The outcome of a publisher's next `count` messages, in the order in which they were published.
struct Settled {
  std::uint64_t count;
  PublishOutcome outcome;
  Offset first_offset{};
  std::string cause{};
  bool is_duplicate = false;  // It is committed, but was stored before, at an unknown offset.
};

/// A gapless publisher could not fill in the marks between these two.
struct ReplayShortfall {
  std::optional<wire::Mark> after;
  wire::Mark before;
};

/// A subscription has its position. Both offsets are 0 with a wildcard, and for a durable
/// subscriber that stands by. For a worker, it has joined its group.
struct Started {
  Offset start;
  Offset end;
};

/// `Core::take` has something, after it had nothing; or `Core::range_of` has news; or a worker
/// may have a job.
struct Readable {};

/// Some runs of a worker's jobs have ended.
struct Concluded {
  std::vector<RunOutcome> outcomes;
};

/// The last event of a handle.
struct Ended {
  std::optional<Error> error;
};

struct Event {
  using What = std::variant<RoleChanged, Settled, ReplayShortfall, Started, Readable, wire::Called,
                            wire::Returned, wire::Report, Concluded, Ended>;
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
