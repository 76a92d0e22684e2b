#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "broker/server/monitoring/snapshot.hpp"
#include "coordination/monitoring/http_server.hpp"

namespace tanist::monitoring {

/// Shows the broker's latest snapshot over HTTP and to systemd. Its methods are for the loop's
/// thread. The HTTP thread may wait a little for the loop, and the loop never waits for it.
class Exporter {
 public:
  Exporter();

  /// After the first `show`.
  Result<> listen(const Address& address, std::size_t max_connections) {
    return http_.listen(address, max_connections);
  }

  /// Whether a request waits for a snapshot, or the last is old. However many requests come, that
  /// is at most a hundred times a second.
  bool wants_snapshot() const;
  void show(Snapshot snapshot);

  // For a unit of Type=notify. Without systemd they do nothing.
  static void announce_start();
  static void announce_stop();

 private:
  /// HTTP thread only.
  std::shared_ptr<const Snapshot> fresh_snapshot();

  std::mutex mutex_;  // Held only to copy or swap `latest_`.
  std::condition_variable shown_;
  std::shared_ptr<const Snapshot> latest_;
  std::atomic<bool> is_asked_ = false;

  Instant due_at_{};
  std::string announced_;
  HttpServer http_;
};

}  // namespace tanist::monitoring
