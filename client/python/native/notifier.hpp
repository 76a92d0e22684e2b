#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "client/python/native/wakeups.hpp"

namespace tanist::python {

/// Wakes the threads, and the one task, that wait for a handle. Any thread may call it.
class Notifier {
 public:
  std::uint64_t count() const { return count_; }

  void notify() {
    const std::lock_guard lock(mutex_);
    ++count_;
    notified_.notify_all();
    if (const auto wakeups = std::exchange(wakeups_, {}).lock()) wakeups->post(id_);
  }

  /// Waits until `count()` is no longer `seen`, and says whether that came in time.
  bool wait(std::uint64_t seen, std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return notified_.wait_for(lock, timeout, [&] { return count_ != seen; });
  }

  /// Has the next `notify` post `id`, in place of any that was armed before.
  void arm(const std::shared_ptr<Wakeups>& wakeups, Wakeups::Id id) {
    const std::lock_guard lock(mutex_);
    wakeups_ = wakeups;
    id_ = id;
  }

 private:
  std::mutex mutex_;
  std::condition_variable notified_;
  std::atomic<std::uint64_t> count_ = 0;
  std::weak_ptr<Wakeups> wakeups_;  // So that its descriptor goes with its event loop.
  Wakeups::Id id_ = 0;
};

}  // namespace tanist::python
