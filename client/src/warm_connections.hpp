#pragma once

#include <map>

#include "coordination/base/random.hpp"
#include "coordination/transport/dialer.hpp"
#include "coordination/wire/client_protocol.hpp"

namespace tanist::client {

/// Connections to the brokers that may lead next, so that a failover needs no handshake. Loop
/// thread only. Borrows `loop` and `credentials`.
class WarmConnections {
 public:
  using OnElected = std::function<void(Epoch, const std::string& endpoint)>;

  /// `on_elected` runs in a task of its own, and so may `take` the connection.
  WarmConnections(transport::Loop& loop, const std::optional<Credentials>& credentials,
                  OnElected on_elected)
      : loop_(loop), credentials_(credentials), on_elected_(std::move(on_elected)) {}

  /// Dials those that are due, and drops any others.
  void keep(ClusterId cluster, const std::vector<std::string>& endpoints, Instant now);
  std::size_t count() const;  // Of those that are made.

  /// Null if there is none.
  std::unique_ptr<transport::Dialer> take(const std::string& endpoint);

 private:
  static constexpr Duration min_patience = 1s;

  struct Link {
    Duration patience;
    Instant dial_at;
    std::unique_ptr<transport::Dialer> dialer{};
  };

  Instant soon(Instant now, Duration patience);
  void dial(const std::string& endpoint, Link& link);

  transport::Loop& loop_;
  const std::optional<Credentials>& credentials_;
  OnElected on_elected_;
  Random random_{fresh_random()};
  Duration patience_ = min_patience;  // Of a new link.
  ClusterId cluster_{};
  std::map<std::string, Link> links_;
};

}  // namespace tanist::client
