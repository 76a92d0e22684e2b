#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>

namespace tanist::python {

/// Wakes threads, and an event loop, that wait for a subscription. Any thread may call it.
class Bell {
 public:
  Bell() = default;
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  std::uint64_t rings() const { return rings_; }

  void ring() {
    const std::lock_guard lock(mutex_);
    ++rings_;
    rung_.notify_all();
    if (descriptor_ >= 0) ::eventfd_write(descriptor_, 1);
  }

  /// Says whether it has rung since it had done so `seen` times.
  bool wait(std::uint64_t seen, std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return rung_.wait_for(lock, timeout, [&] { return rings_ != seen; });
  }

  /// A descriptor that becomes readable at the next ring.
  int listen() {
    const std::lock_guard lock(mutex_);
    if (descriptor_ < 0) descriptor_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
    eventfd_t earlier = 0;
    ::eventfd_read(descriptor_, &earlier);
    return descriptor_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
  std::atomic<std::uint64_t> rings_ = 0;
  int descriptor_ = -1;
};

}  // namespace tanist::python
