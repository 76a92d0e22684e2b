#pragma once

#include <tanist/client.hpp>

#include "client/src/burst.hpp"

namespace tanist::client {

/// What the MQTT gateway needs of the library beyond its public API. It all needs level 2.
struct Internals {
  /// Publishes without waiting for room, and leaves sending to `flush`. The latest `on_settled`
  /// gets all the receipts. If the publisher has failed for good, it gets none, and this returns
  /// why.
  static std::optional<Exception> publish_all(Publisher& publisher, const Burst& burst,
                                              Burst::OnSettled on_settled);
  static void flush(Client& client);

  /// Closes without waiting. The receipts that are owed still come, and then the claim is released.
  static void close_async(Publisher publisher);

  /// The index of the log entry that holds a subscription's message. It is 0 for a relayed one.
  static std::uint64_t entry_of(const Message& message);

  /// For `wire::next_header`.
  static std::string_view headers_of(const Message& message) { return message.headers_; }

  /// As `Client::subscribe_async`, but it starts in each topic at the first message of that entry
  /// or a later one. In a relayed topic it starts as `New` does.
  static Subscription subscribe_from_entry(Client& client, std::string_view topic,
                                           SubscribeOptions options, std::uint64_t entry);

  /// As `Client::worker`, but a new group starts at that entry.
  static Worker worker_from_entry(Client& client, std::string_view topic, WorkOptions options,
                                  std::uint64_t entry);

  /// Closes the client, but waits only until `deadline` for the handles that are closing.
  static void close_by(Client& client, std::chrono::steady_clock::time_point deadline);

  /// The leader's `--max-message`, once a leader has been found.
  static std::size_t max_message_bytes(Client& client);
};

}  // namespace tanist::client
