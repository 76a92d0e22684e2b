#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/compose.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <tanist/asio_error.hpp>
#include <tanist/client.hpp>

// How the operations of <tanist/asio.hpp>, which is the header to include, wait without blocking.
/// @cond
namespace tanist::client::async {

namespace asio = boost::asio;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr Clock::time_point never = Clock::time_point::max();

inline Clock::time_point deadline_after(std::chrono::milliseconds time) {
  return Clock::now() + std::clamp<std::chrono::milliseconds>(time, {}, std::chrono::years(100));
}

inline error_code code_of(const Exception& error) {
  return ErrorCategory::instance().code_of(error);
}

/// Lets any thread wake one operation. That waits on a timer, so Asio itself keeps its executor
/// alive, cancels it, and destroys it at a shutdown. A wake-up is never lost, but may be spurious.
class Event {
 public:
  explicit Event(const asio::any_io_executor& executor) : timer_(executor) {}

  void notify() {
    const std::lock_guard lock(mutex_);
    if (timer_.cancel() == 0) is_pending_ = true;
  }

  template <class Handler>
  void async_wait(Clock::time_point deadline, Handler handler) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(is_pending_, false))
      return asio::post(timer_.get_executor(), std::move(handler));
    timer_.expires_at(deadline);
    timer_.async_wait(std::move(handler));
  }

 private:
  std::mutex mutex_;
  asio::steady_timer timer_;
  bool is_pending_ = false;
};

/// Runs a step as a composed operation. A step has:
///
/// - `Result`, a tuple of the handler's arguments, with the error code first;
/// - `event`, and `deadline()`, at either of which it is polled;
/// - `start()`, which is called inside the initiating function;
/// - `poll(cancelled)`, which is called on the handler's executor, and gives the result if it is
///   there. The handler runs in the same turn, so no cancellation can come between the two;
/// - `finish()`, which is called just before the handler.
///
/// An `Exception` from `start` or `poll` becomes the error code.
template <class Step>
class Operation {
 public:
  using Result = typename Step::Result;

  explicit Operation(Step step) : step_(std::move(step)) {}

  template <class Self>
  void operator()(Self& self, error_code /*of_the_timer*/ = {}) {
    if (!std::exchange(has_started_, true)) {
      self.reset_cancellation_state(asio::enable_total_cancellation());
      start();
    } else {
      self.get_cancellation_state().slot().clear();  // It points at the timer, which may go.
      if (std::optional<Result> result = poll(self.get_cancellation_state().cancelled())) {
        step_.finish();
        return std::apply([&](auto&... values) { self.complete(std::move(values)...); }, *result);
      }
    }
    const std::shared_ptr<Event> event =
        step_.event;  // Another thread may complete `self` at once.
    const Clock::time_point deadline = step_.deadline();
    event->async_wait(deadline, std::move(self));
  }

 private:
  void start() {
    try {
      step_.start();
    } catch (const Exception& error) {
      failure_ = code_of(error);
      step_.event->notify();
    }
  }

  std::optional<Result> poll(asio::cancellation_type cancelled) {
    try {
      if (!failure_) return step_.poll(cancelled);
    } catch (const Exception& error) {
      failure_ = code_of(error);
    }
    std::optional<Result> failed(std::in_place);
    std::get<0>(*failed) = failure_;
    return failed;
  }

  Step step_;
  bool has_started_ = false;
  error_code failure_;
};

template <class Signature, class Step, class Token>
auto launch(Step step, const asio::any_io_executor& executor, Token&& token) {
  return asio::async_compose<Token, Signature>(Operation<Step>(std::move(step)), token, executor);
}

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
/// In a `co_await` expression, it copies a temporary aggregate's members byte by byte, and then
/// destroys both copies.
constexpr bool compiler_corrupts_temporaries = true;
#else
constexpr bool compiler_corrupts_temporaries = false;
#endif

struct NoInitiation {
  void operator()(auto&& /*handler*/) const {}
};

template <class Token, class Value>
using Returned = decltype(asio::async_initiate<Token, void(error_code, Value)>(
    NoInitiation{}, std::declval<Token&>()));

/// Callbacks and futures are safe, since nothing awaits them.
template <class Token, class Value>
concept unsafe_with_temporaries =
    compiler_corrupts_temporaries && !std::is_void_v<Returned<Token, Value>> &&
    !requires(Returned<Token, Value> future) {
  future.wait();
};

/// A list of what may have gone meanwhile. Any thread.
template <class T>
class WeakList {
 public:
  void add(const std::shared_ptr<T>& item) {
    const std::lock_guard lock(mutex_);
    if (items_.size() >= prune_at_) {
      std::erase_if(items_, [](const std::weak_ptr<T>& old) { return old.expired(); });
      prune_at_ = 2 * items_.size() + 1;
    }
    items_.push_back(item);
  }

  std::vector<std::shared_ptr<T>> alive() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<T>> found;
    for (const std::weak_ptr<T>& item : items_) {
      if (std::shared_ptr<T> held = item.lock()) found.push_back(std::move(held));
    }
    return found;
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<T>> items_;
  std::size_t prune_at_ = 0;
};

/// Closing waits for the cluster, so each execution context has threads for that.
class ClosingService final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit ClosingService(asio::execution_context& context) : service(context) {}

  static ClosingService& of(const asio::any_io_executor& executor) {
    // Services shut down in the reverse order of their making, and this one needs timers until
    // then.
    const asio::steady_timer first(executor);
    return asio::use_service<ClosingService>(asio::query(executor, asio::execution::context));
  }

  void add(const std::shared_ptr<Client>& client) { clients_.add(client); }

  /// A client closes its handles side by side, so it does not queue behind them.
  void run(bool closes_client, std::function<void()> task) {
    if (is_shut_down_) return task();  // Every client is closed, so nothing waits.
    asio::post(closes_client ? for_clients_ : for_handles_, std::move(task));
  }

 private:
  /// Afterwards no thread of the library's wakes an operation, so Asio may destroy them.
  void shutdown() override {
    for (const std::shared_ptr<Client>& client : clients_.alive()) client->close();
    is_shut_down_ = true;
    for_handles_.join();
    for_clients_.join();
  }

  WeakList<Client> clients_;
  asio::thread_pool for_handles_{2};
  asio::thread_pool for_clients_{2};
  std::atomic<bool> is_shut_down_ = false;
};

}  // namespace tanist::client::async
/// @endcond
