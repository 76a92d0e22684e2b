#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <tanist/exception.hpp>

#include "coordination/base/ids.hpp"

namespace tanist::client {

/// Only inside a `catch`.
std::string describe_current_exception();

/// A thread that runs the application's callbacks, in order. Any thread may call it.
class Dispatcher {
  struct Queue;

 public:
  using Task = std::function<void()>;

  /// Until `release` or its end, what this thread posts wakes no dispatcher. It is for a poster
  /// that holds a lock which the tasks need, since they would wake only to wait for that.
  class HeldWakeUps {
   public:
    HeldWakeUps() { current = this; }
    HeldWakeUps(const HeldWakeUps&) = delete;
    HeldWakeUps& operator=(const HeldWakeUps&) = delete;
    ~HeldWakeUps() { release(); }

    void release();

   private:
    friend Dispatcher;
    static inline thread_local HeldWakeUps* current = nullptr;
    std::vector<std::shared_ptr<Queue>> queues_;
  };

  explicit Dispatcher(std::function<void(const Exception&)> on_error);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() { stop(); }

  /// For receipts and messages, which publishers' limits and subscriptions' credit bound.
  void post(HandleId owner, Task task);

  /// Calls `callback(value)`, for an event that nothing else bounds, such as a change of role.
  /// Beyond 1,024 waiting, the oldest is dropped that is not its owner's last. `holder` keeps the
  /// callback and this dispatcher alive.
  void post_notification(HandleId owner, const auto& holder, const auto& callback,
                         const auto& value) {
    push(
        owner, [this, holder, &callback, value] { call(callback, value); }, true);
  }
  void post_error(const Exception& error);

  /// Calls the application, and reports what it throws instead of passing it on. Says whether it
  /// returned.
  template <class Callback, class... Arguments>
  bool call(const Callback& callback, Arguments&&... arguments) {
    try {
      callback(std::forward<Arguments>(arguments)...);
      return true;
    } catch (...) {
      report_current_exception();
      return false;
    }
  }

  bool is_this_thread() const { return std::this_thread::get_id() == thread_id_; }

  /// Whether the caller is a callback, of any dispatcher.
  static bool is_in_callback();

  /// Whether a task waits behind the one that is running.
  bool has_waiting_task() const;

  /// Waits for what `owner` has posted so far; with `discard`, only for what is already running.
  /// It returns at once on the dispatcher's own thread, and on one that the dispatcher is waiting
  /// for.
  void wait_for(HandleId owner, bool discard = false);

  /// Runs what is left, and ends the thread.
  void stop();

 private:
  void push(HandleId owner, Task task, bool is_notification);
  void report_current_exception();

  std::shared_ptr<Queue> queue_;  // The thread shares it: a callback may destroy the client.
  std::thread thread_;
  std::thread::id thread_id_;
};

}  // namespace tanist::client
