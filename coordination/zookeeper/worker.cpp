#include "coordination/zookeeper/worker.hpp"

#include <utility>

namespace tanist::zk {
namespace {

constexpr Duration retry_interval = 100ms;

/// A server that came back empty turns away, for ever, a client that has seen later writes.
constexpr Duration longest_reconnect = session_timeout;

}  // namespace

Worker::Worker(Location location, Step step)
    : location_(std::move(location)), step_(std::move(step)), thread_([this] { run(); }) {}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  signalled_.notify_one();
  thread_.join();
}

void Worker::signal(bool changed) {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_ = changed_ || changed;
  signalled_.notify_one();
}

void Worker::run() {
  for (bool running = true; running;) {
    Session session(location_, [this] { signal(true); });
    running = serve(session);
  }
}

bool Worker::serve(Session& session) {
  Instant connected_at = steady_now();
  for (bool failed = true;;) {
    std::unique_lock lock(mutex_);
    const auto is_due = [this] { return woken_ || stopping_; };
    if (failed || !connected_) {
      signalled_.wait_for(lock, retry_interval, is_due);
    } else {
      signalled_.wait(lock, is_due);
    }
    if (stopping_) return false;
    woken_ = false;
    const bool changed = std::exchange(changed_, false) || failed;
    lock.unlock();

    if (connected_.exchange(session.is_connected())) connected_at = steady_now();
    failed = !step_({session, changed});
    if (session.is_dead() || (!connected_ && steady_now() - connected_at > longest_reconnect)) {
      connected_ = false;
      return true;
    }
  }
}

}  // namespace tanist::zk
