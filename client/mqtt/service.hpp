#pragma once

#include <tanist/client.hpp>

#include "client/mqtt/core/limits.hpp"
#include "client/mqtt/core/stats.hpp"
#include "client/mqtt/core/stream.hpp"
#include "client/mqtt/core/user.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::mqtt {

struct ServiceSettings {
  std::string zookeeper;
  ClientOptions client;  // Without callbacks.
  Limits limits;
  std::vector<std::string> relayed;  // Patterns.
};

/// Runs a `Gateway` against the real cluster, and makes a new one whenever that has lost its place.
/// Loop thread only. Borrows `loop` and `users`. Destroying it says goodbye to every client, for
/// which the loop must run a little longer.
class Service {
 public:
  struct Handlers {
    std::function<void()> on_ready;                   // Once, when it first serves.
    std::function<void(const Exception&)> on_failed;  // It cannot go on. Nothing follows.
    std::function<void(const std::string&)> warn;     // A line for the log. There may be very many.
  };

  Service(transport::Loop& loop, ServiceSettings settings, Authenticator& users, Handlers handlers);
  ~Service();

  /// Takes a stream whose TLS and WebSocket handshakes are done. It drops it while not serving.
  void accept(std::unique_ptr<Stream> stream);

  /// Closes the connections of users that are no longer current.
  void on_users_changed();

  Stats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanist::mqtt
