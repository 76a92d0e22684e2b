#pragma once

#include <memory>
#include <stdexcept>

#include "client/python/native/arguments.hpp"

namespace tanist::python {

struct UsedAfterFork : std::runtime_error {
  UsedAfterFork()
      : std::runtime_error(
            "this was opened before a fork, and belongs to the parent process; make a new Client, "
            "or open the ring again, in the child") {}
};

/// Remembers the process that made it. A forked child has the memory of the library, but not its
/// threads, and must not even take its locks.
class ForkGuard {
 public:
  static void note_fork() { ++forks; }

  bool is_same_process() const { return forks_ == forks; }
  void check() const {
    if (!is_same_process()) throw UsedAfterFork();
  }

 private:
  static inline unsigned forks = 0;
  unsigned forks_ = forks;
};

/// Where a handle is closed, and whether the garbage collector waits for that.
struct Closing {
  Executor executor = on_new_thread;
  bool holds_up_collection = true;
};

/// One of the library's handles, as Python holds it. Calls in the background share it.
template <class T>
class Handle {
 public:
  explicit Handle(T opened, Closing closing = {})
      : held_(std::make_shared<T>(std::move(opened))), closing_(std::move(closing)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  /// The next claim on its topic must find it gone, but the garbage collector must not hang.
  ~Handle() {
    if (!fork_guard_.is_same_process()) {
      new std::shared_ptr<T>(std::move(held_));  // NOLINT: never to be destroyed.
      return;
    }
    const auto gone =
        in_background([last = std::move(held_)]() mutable { last.reset(); }, closing_.executor);
    if (!closing_.holds_up_collection) return;
    const WithoutGil released;
    gone.wait_for(longest_collection);
  }

  T* operator->() const { return shared().get(); }

  const std::shared_ptr<T>& shared() const {
    fork_guard_.check();
    return held_;
  }

  /// Calls `action` with the handle and `arguments`, such that Ctrl-C can abandon it. The call may
  /// outlive its caller, so the arguments must own their data, and hold nothing of Python's.
  auto call(auto action, const auto&... arguments) const {
    return interruptibly([held = shared(), action = std::move(action), arguments...] {
      return std::invoke(action, *held, arguments...);
    });
  }

  /// Says whether the cluster confirmed it in time. If not, closing goes on in the background.
  bool close(py::handle seconds) {
    const Timeout timeout = to_timeout(seconds);
    auto closed = in_background([held = shared()] { return held->close(); }, closing_.executor);
    note_closing();
    return wait_for(timeout, closed) && closed.get();
  }

  /// Returns at once. `then` gets what `close` would return, on any thread.
  void close_then(auto then) {
    in_background([held = shared(), then = std::move(then)] { then(held->close()); },
                  closing_.executor);
    note_closing();
  }

  /// Someone has already waited for it as long as they wished, so the destructor will not.
  void note_closing() { closing_.holds_up_collection = false; }

 private:
  ForkGuard fork_guard_;
  std::shared_ptr<T> held_;
  Closing closing_;
};

}  // namespace tanist::python
