#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <future>
#include <optional>
#include <thread>

// How a call waits: without the GIL, and ready for Ctrl-C. No thread of the library ever runs
// Python, so a busy or exiting interpreter cannot hold one up, and the GIL is never needed by
// someone who has the library's lock.
namespace tanist::python {

namespace py = pybind11;
using std::chrono::milliseconds;

/// Nothing means for ever.
using Timeout = std::optional<milliseconds>;

/// An exiting interpreter ends a daemon thread that wants the GIL by unwinding it, which no C++
/// survives. So whatever may take the GIL, as any Python code does, goes through this.
auto or_hang_at_exit(auto call_of_pythons) noexcept {
  try {
    return call_of_pythons();
  } catch (...) {
    for (;;) ::pause();
  }
}

/// Lets go of the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    or_hang_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

/// Only that one handles signals.
bool is_main_thread();

/// Calls `attempt` with how long it may wait, until it succeeds, and says whether it did in time.
/// Throws what a signal's handler raises.
bool wait_for(Timeout timeout, const std::function<bool(milliseconds)>& attempt);

/// For how long the garbage collector may wait for a handle to close.
constexpr std::chrono::seconds longest_collection{2};

using Task = std::packaged_task<void()>;
using Executor = std::function<void(Task)>;

inline void on_new_thread(Task task) { std::thread(std::move(task)).detach(); }

/// Runs `action`, which holds nothing of Python's, on a thread that goes on by itself if the
/// caller stops waiting.
template <class Action>
auto in_background(Action action, const Executor& executor = on_new_thread) {
  std::packaged_task<std::invoke_result_t<Action>()> task(std::move(action));
  auto outcome = task.get_future();
  executor(Task([task = std::move(task)]() mutable { task(); }));
  return outcome;
}

template <class T>
bool wait_for(Timeout timeout, const std::future<T>& outcome) {
  return wait_for(timeout, [&](milliseconds time) {
    return outcome.wait_for(time) == std::future_status::ready;
  });
}

/// Makes a blocking call of the library's such that Ctrl-C can abandon it.
template <class Action>
auto interruptibly(Action action) {
  if (!is_main_thread()) {
    const WithoutGil released;
    return action();
  }
  auto outcome = in_background(std::move(action));
  wait_for(std::nullopt, outcome);
  return outcome.get();
}

}  // namespace tanist::python
