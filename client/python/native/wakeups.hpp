#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <system_error>
#include <vector>

namespace tanist::python {

/// Tells one event loop which of its waits are over, through one descriptor for them all. Any
/// thread may call it.
class Wakeups {
 public:
  using Id = std::uint64_t;

  Wakeups() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
  }
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;
  ~Wakeups() { ::close(descriptor_); }

  /// It is readable while there is something to take.
  int descriptor() const { return descriptor_; }

  /// A wait is posted once at most, so the waits bound the queue.
  void post(Id id) {
    const std::lock_guard lock(mutex_);
    if (posted_.empty()) ::eventfd_write(descriptor_, 1);
    posted_.push_back(id);
  }

  std::vector<Id> take(std::size_t most) {
    const std::lock_guard lock(mutex_);
    const auto end = posted_.begin() + static_cast<std::ptrdiff_t>(std::min(most, posted_.size()));
    std::vector<Id> taken(posted_.begin(), end);
    posted_.erase(posted_.begin(), end);
    if (eventfd_t count = 0; posted_.empty()) ::eventfd_read(descriptor_, &count);
    return taken;
  }

 private:
  const int descriptor_;
  std::mutex mutex_;
  std::deque<Id> posted_;
};

}  // namespace tanist::python
