#pragma once

#include <memory>
#include <stdexcept>

#include "client/python/native/waiting.hpp"

namespace tanist::python {

struct UsedAfterFork : std::runtime_error {
  UsedAfterFork()
      : std::runtime_error(
            "this was opened before a fork, and belongs to the parent process; make a new Client, "
            "or open the ring again, in the child") {}
};

/// Remembers the process that made it. A forked child has the memory of the library, but not its
/// threads, and must not even take its locks.
class Birthplace {
 public:
  static void note_fork() { ++forks; }

  bool is_here() const { return forks_ == forks; }
  void check() const {
    if (!is_here()) throw UsedAfterFork();
  }

 private:
  static inline unsigned forks = 0;
  unsigned forks_ = forks;
};

/// One of the library's handles, as Python holds it. Calls in the background share it.
template <class T>
class Handle {
 public:
  explicit Handle(T opened) : held_(std::make_shared<T>(std::move(opened))) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  /// The next claim on its topic must find it gone, but the garbage collector must not hang.
  ~Handle() {
    if (!birthplace_.is_here()) {
      new std::shared_ptr<T>(std::move(held_));  // NOLINT: never to be destroyed.
      return;
    }
    const auto gone = in_background([last = std::move(held_)]() mutable { last.reset(); });
    const WithoutGil released;
    if (!is_closing_) gone.wait_for(std::chrono::seconds(2));
  }

  T* operator->() const { return shared().get(); }

  const std::shared_ptr<T>& shared() const {
    birthplace_.check();
    return held_;
  }

  /// Calls `action` with the handle, such that Ctrl-C can abandon it.
  auto call(auto action) const {
    return interruptibly([held = shared(), action = std::move(action)] { return action(*held); });
  }

  /// Says whether the cluster confirmed it in time. If not, closing goes on in the background.
  template <class How = bool (T::*)()>
  bool close(Timeout timeout, How how = &T::close) {
    auto closed = in_background([held = shared(), how] { return std::invoke(how, *held); });
    note_closing();
    return wait_for(timeout, closed) && closed.get();
  }

  /// Someone has already waited for it as long as they wished, so the destructor will not.
  void note_closing() { is_closing_ = true; }

 private:
  Birthplace birthplace_;
  std::shared_ptr<T> held_;
  bool is_closing_ = false;
};

}  // namespace tanist::python
