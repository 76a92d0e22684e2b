#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>

namespace tanist::python {

/// Wakes threads, and an event loop, that wait for a subscription. Any thread may call it.
class Notifier {
 public:
  Notifier() = default;
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  std::uint64_t count() const { return count_; }

  void notify() {
    const std::lock_guard lock(mutex_);
    ++count_;
    notified_.notify_all();
    if (descriptor_ >= 0) ::eventfd_write(descriptor_, 1);
  }

  /// Waits until `count()` is no longer `seen`, and says whether that came in time.
  bool wait(std::uint64_t seen, std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return notified_.wait_for(lock, timeout, [&] { return count_ != seen; });
  }

  /// Resets the eventfd, which becomes readable at the next `notify`, and returns it.
  int arm_eventfd() {
    const std::lock_guard lock(mutex_);
    if (descriptor_ < 0) descriptor_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
    eventfd_t earlier = 0;
    ::eventfd_read(descriptor_, &earlier);
    return descriptor_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable notified_;
  std::atomic<std::uint64_t> count_ = 0;
  int descriptor_ = -1;
};

}  // namespace tanist::python
