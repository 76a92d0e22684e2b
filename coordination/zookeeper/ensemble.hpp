#pragma once

#include <mutex>
#include <optional>

#include "coordination/base/resolver.hpp"
#include "coordination/base/time.hpp"
#include "coordination/zookeeper/location.hpp"
#include "coordination/zookeeper/port_probe.hpp"

namespace tanist::zk {

/// Where ZooKeeper's servers are, and why they cannot be reached. The C client is given only
/// numeric addresses, since it would look names up on the thread that keeps the session alive.
/// For one thread, but for `trouble`. Nothing here waits.
class Ensemble {
 public:
  /// `on_answer` is called on another thread when `addresses` may have changed.
  Ensemble(const Location& location, std::function<void()> on_answer);

  /// Numeric and sorted. At first it is empty for a moment, so that all prompt names are in it.
  std::vector<Address> addresses() const;

  /// Call it often. While there is no connection, it looks the names up again and probes the
  /// servers.
  void poll(bool connected);

  /// Any thread. What stands in the way, as far as is known; it may be only one name of several.
  std::string trouble() const;

 private:
  void probe(Instant now);

  std::vector<Address> servers_;
  Resolver resolver_;
  Instant all_awaited_until_;
  Instant refresh_at_{};

  std::optional<Instant> probe_at_;
  std::optional<PortProbe> probe_;
  Instant probe_until_{};
  std::size_t probes_ = 0;
  std::string probed_;

  mutable std::mutex mutex_;
  std::string closes_connections_;  // Under `mutex_`. The server that did so when last probed.
};

}  // namespace tanist::zk
