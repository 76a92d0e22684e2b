#include "client/src/dispatcher.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

namespace tanist::client {
namespace {

constexpr std::size_t max_waiting_notifications = 1024;

}  // namespace

struct Dispatcher::Queue {
  /// The queue that this thread runs, if any.
  static inline thread_local Queue* current = nullptr;

  struct Label {
    HandleId owner;
    std::uint64_t number;
  };
  struct Item {
    Label label;
    bool is_notification;
    Task task;
  };

  /// A handle's last one is never dropped, or thousands that open at once would lose their roles.
  void make_room_for_notification(HandleId owner) {
    ++notifications_of[owner];
    if (++waiting_notifications - notifications_of.size() < max_waiting_notifications) return;
    const auto oldest = std::ranges::find_if(items, [this](const Item& item) {
      return item.is_notification && notifications_of.at(item.label.owner) > 1;
    });
    forget(*oldest);
    items.erase(oldest);
  }

  void forget(const Item& item) {
    if (!item.is_notification) return;
    --waiting_notifications;
    if (--notifications_of.at(item.label.owner) == 0) notifications_of.erase(item.label.owner);
  }

  void run() {
    current = this;
    std::unique_lock lock(mutex);
    for (;;) {
      posted.wait(lock, [this] { return stopping || !items.empty(); });
      if (items.empty()) return;
      Item item = std::move(items.front());
      items.pop_front();
      has_items.store(!items.empty(), std::memory_order_relaxed);
      forget(item);
      running = item.label;
      lock.unlock();
      std::exchange(item.task, nullptr)();
      lock.lock();
      running.reset();
      finished.notify_all();
    }
  }

  /// Calls `wait`, which blocks on this queue's thread, unless that would deadlock. Says whether it
  /// did.
  ///
  /// `close()` promises that the handle's handler has returned, and a program may then free what
  /// the handler uses. So a callback that closes a handle of another thread has to wait like any
  /// caller. But two handlers may close each other, and then the second to try must not wait.
  bool wait_unless_cyclic(const auto& wait) {
    if (current == nullptr) {
      wait();
      return true;
    }
    std::unique_lock lock(waits_mutex);
    for (const Queue* next = this; next != nullptr; next = next->waits_for) {
      if (next == current) return false;
    }
    current->waits_for = this;
    lock.unlock();
    wait();
    lock.lock();
    current->waits_for = nullptr;
    return true;
  }

  void report(const Exception& error) const noexcept {
    try {
      if (on_error) return on_error(error);
    } catch (...) {
      std::fputs("tanist: on_error threw\n", stderr);
    }
    std::fprintf(stderr, "tanist: %s\n", error.what());
  }

  std::function<void(const Exception&)> on_error;
  std::mutex mutex;
  std::condition_variable posted;
  std::condition_variable finished;
  std::deque<Item> items;
  std::atomic<bool> has_items = false;  // A hint, for reading without the lock.
  std::optional<Label> running;
  std::uint64_t next_number = 0;
  std::size_t waiting_notifications = 0;
  std::map<HandleId, std::size_t> notifications_of;
  bool stopping = false;

  static inline std::mutex waits_mutex;  // Guards every queue's `waits_for`.
  const Queue* waits_for = nullptr;      // The queue on which this one's thread is blocked.
};

Dispatcher::Dispatcher(std::function<void(const Exception&)> on_error)
    : queue_(std::make_shared<Queue>()),
      thread_([queue = queue_] { queue->run(); }),
      thread_id_(thread_.get_id()) {
  queue_->on_error = std::move(on_error);
}

void Dispatcher::post(HandleId owner, Task task) { push(owner, std::move(task), false); }

void Dispatcher::post_error(const Exception& error) {
  push(
      HandleId{}, [queue = queue_.get(), error] { queue->report(error); }, true);
}

void Dispatcher::push(HandleId owner, Task task, bool is_notification) {
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  if (is_notification) queue.make_room_for_notification(owner);
  queue.items.push_back({{owner, queue.next_number++}, is_notification, std::move(task)});
  queue.has_items.store(true, std::memory_order_relaxed);
  lock.unlock();  // Or the thread would wake only to wait for it.
  if (HeldWakeUps::current == nullptr) return queue.posted.notify_one();
  auto& held = HeldWakeUps::current->queues_;
  if (held.empty() || held.back() != queue_) held.push_back(queue_);
}

void Dispatcher::HeldWakeUps::release() {
  current = nullptr;
  for (const auto& queue : std::exchange(queues_, {})) queue->posted.notify_one();
}

bool Dispatcher::is_in_callback() { return Queue::current != nullptr; }
bool Dispatcher::has_waiting_task() const {
  return queue_->has_items.load(std::memory_order_relaxed);
}

std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "something that is not a std::exception";
  }
}

void Dispatcher::report_current_exception() {
  queue_->report(
      Exception(Exception::Kind::callback, "a callback threw: " + describe_current_exception()));
}

void Dispatcher::wait_for(HandleId owner, bool discard) {
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  const auto is_due = [owner, end = queue.next_number](const Queue::Label& label) {
    return label.owner == owner && label.number < end;
  };
  if (discard) {
    std::erase_if(queue.items, [&](const auto& item) {
      if (is_due(item.label)) queue.forget(item);
      return is_due(item.label);
    });
  }
  const auto is_done = [&] {
    return !(queue.running && is_due(*queue.running)) &&
           std::ranges::none_of(queue.items, is_due, &Queue::Item::label);
  };
  queue.wait_unless_cyclic([&] { queue.finished.wait(lock, is_done); });
}

void Dispatcher::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->stopping = true;
  }
  queue_->posted.notify_one();
  if (!queue_->wait_unless_cyclic([this] { thread_.join(); })) thread_.detach();
}

}  // namespace tanist::client
