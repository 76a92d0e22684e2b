#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "broker/server/monitoring/routes.hpp"

namespace tanist::monitoring {

/// Shows the broker's latest snapshot over HTTP and to systemd. Its methods are for the loop's
/// thread. The HTTP thread may wait a little for the loop, and the loop never waits for it.
class Exporter {
 public:
  explicit Exporter(std::optional<Token> token);

  /// After the first `show`.
  Result<> listen(const Address& address, std::size_t max_connections) {
    return http_.listen(address, max_connections);
  }

  /// Whether a request waits for a snapshot, or the last is old. However many requests come, that
  /// is at most a hundred times a second.
  bool wants_snapshot() const;
  void show(Snapshot snapshot);

  /// Whether anybody has lately asked for /topics.
  bool wants_topic_table() const { return steady_now() < table_wanted_until_.load(); }
  void show(const std::shared_ptr<const node::TopicTable>& table);

  /// The one that a request waits for. That too is at most a hundred times a second.
  std::optional<std::string> wanted_topic();
  void show(node::TopicView view);

  // For a unit of Type=notify. Without systemd they do nothing.
  static void announce_start();
  static void announce_stop();

 private:
  // HTTP thread only.
  std::shared_ptr<const Snapshot> fresh_snapshot();
  std::shared_ptr<const node::TopicTable> topic_table();
  std::optional<node::TopicView> view_topic(const std::string& name);

  std::mutex mutex_;  // Held only to copy or swap what the two threads share.
  std::condition_variable shown_;
  std::shared_ptr<const Snapshot> latest_;
  std::atomic<bool> is_asked_ = false;

  std::shared_ptr<const node::TopicTable> table_;  // Only the loop changes it.
  std::atomic<Instant> table_wanted_until_{Instant{}};
  std::string wanted_topic_;
  std::optional<node::TopicView> view_;
  std::atomic<bool> is_topic_asked_ = false;

  Instant due_at_{};
  Instant next_view_at_{};
  std::string announced_;
  HttpServer http_;
};

}  // namespace tanist::monitoring
