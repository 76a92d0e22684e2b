#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "coordination/zookeeper/ensemble.hpp"
#include "coordination/zookeeper/session.hpp"

namespace tanist::zk {

/// A thread that keeps a session alive and runs one step whenever anything may have changed. A step
/// compares the znodes with what it wants, so it does not matter why it runs or how the last ended.
class Worker {
 public:
  /// `session` may not be connected, and then every call fails at once. `changed` says that a watch
  /// has fired, the session has changed, or the last step failed. A failed step runs again shortly.
  using Step = std::function<Result<>(Session& session, bool changed)>;

  Worker(Location location, Step step);
  ~Worker();

  /// Any thread.
  void wake() { signal(false); }
  bool is_connected() const { return connected_; }

  /// Each step then first waits for between once and twice so long, or until `hurry`.
  void set_delay(Duration delay) { delay_ = delay; }
  void hurry();  // Only ends a wait that has begun.

  /// What stands between us and ZooKeeper's servers. Empty if nothing is known to.
  std::string trouble() const;

 private:
  void signal(bool changed);
  void run();
  void diagnose(const Session& session);

  /// Returns false when it is time to stop.
  bool serve(Session& session, const std::vector<Address>& servers);

  Location location_;
  Step step_;
  std::atomic<bool> connected_ = false;
  std::atomic<Duration> delay_{};

  mutable std::mutex mutex_;
  std::condition_variable signalled_;
  bool woken_ = false;
  bool changed_ = false;
  bool is_hurried_ = false;
  bool stopping_ = false;
  std::string local_trouble_;  // Why this process cannot begin a session, or connect.
  Ensemble ensemble_;          // After what its look-ups use to wake us.
  std::thread thread_;
};

}  // namespace tanist::zk
