#pragma once

#include <functional>
#include <thread>

#include "client/python/native/notifier.hpp"

namespace tanist::python {

/// Sleeps on a ring for an event loop, which cannot watch a futex. Its thread reads no message, so
/// a wait that is abandoned loses none. The thread ends once it has had nothing to do for a second.
class RingWaiter : public std::enable_shared_from_this<RingWaiter> {
 public:
  /// Posts `id` once `sleep` has returned. An earlier sleep that is still going on may post it
  /// sooner, and ends at the same news.
  void arm(std::function<void()> sleep, const std::shared_ptr<Wakeups>& wakeups, Wakeups::Id id) {
    notifier_.arm(wakeups, id);
    const std::lock_guard lock(mutex_);
    if (!is_running_) std::thread([self = shared_from_this()] { self->run(); }).detach();
    is_running_ = true;
    next_sleep_ = std::move(sleep);
    armed_.notify_one();
  }

  void wake() { notifier_.notify(); }

 private:
  void run() {
    std::unique_lock lock(mutex_);
    while (armed_.wait_for(lock, std::chrono::seconds(1), [this] { return bool(next_sleep_); })) {
      const std::function<void()> sleep = std::exchange(next_sleep_, nullptr);
      lock.unlock();
      sleep();
      wake();
      lock.lock();
    }
    is_running_ = false;
  }

  Notifier notifier_;
  std::mutex mutex_;
  std::condition_variable armed_;
  std::function<void()> next_sleep_;
  bool is_running_ = false;
};

}  // namespace tanist::python
