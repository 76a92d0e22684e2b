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

constexpr std::size_t max_waiting_news = 1024;

/// The queue that this thread runs, if any.
thread_local const void* own_queue = nullptr;

/// Notes that this thread is about to wait for a queue. Callbacks on different threads may wait for
/// each other, and the one that would close the circle must go on instead.
class Wait {
 public:
  explicit Wait(const void* queue) {
    if (own_queue == nullptr) return;
    const std::lock_guard lock(mutex());
    for (auto next = queue; next != nullptr && is_safe_;
         next = waits().contains(next) ? waits().at(next) : nullptr) {
      is_safe_ = next != own_queue;
    }
    if (is_safe_) waits()[own_queue] = queue;
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait() {
    if (own_queue == nullptr) return;
    const std::lock_guard lock(mutex());
    waits().erase(own_queue);
  }

  bool is_safe() const { return is_safe_; }

 private:
  static std::mutex& mutex() {
    static std::mutex shared;
    return shared;
  }
  static std::map<const void*, const void*>& waits() {
    static std::map<const void*, const void*> shared;
    return shared;
  }

  bool is_safe_ = true;
};

}  // namespace

struct Dispatcher::Queue {
  struct Label {
    HandleId owner;
    std::uint64_t number;
  };
  struct Item {
    Label label;
    bool is_news;
    Task task;
  };

  void run() {
    own_queue = this;
    std::unique_lock lock(mutex);
    for (;;) {
      posted.wait(lock, [this] { return stopping || !items.empty(); });
      if (items.empty()) return;
      Item item = std::move(items.front());
      items.pop_front();
      has_items.store(!items.empty(), std::memory_order_relaxed);
      waiting_news -= item.is_news ? 1 : 0;
      running = item.label;
      lock.unlock();
      std::exchange(item.task, nullptr)();
      lock.lock();
      running.reset();
      finished.notify_all();
    }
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
  std::size_t waiting_news = 0;
  bool stopping = false;
};

Dispatcher::Dispatcher(std::function<void(const Exception&)> on_error)
    : queue_(std::make_shared<Queue>()),
      thread_([queue = queue_] { queue->run(); }),
      thread_id_(thread_.get_id()) {
  queue_->on_error = std::move(on_error);
}

void Dispatcher::post(HandleId owner, Task task) { push(owner, std::move(task), false); }
void Dispatcher::post_news(HandleId owner, Task task) { push(owner, std::move(task), true); }

void Dispatcher::post_error(const Exception& error) {
  post_news(HandleId{}, [queue = queue_.get(), error] { queue->report(error); });
}

void Dispatcher::push(HandleId owner, Task task, bool is_news) {
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  if (is_news && queue.waiting_news == max_waiting_news) {
    queue.items.erase(std::ranges::find(queue.items, true, &Queue::Item::is_news));
  } else if (is_news) {
    ++queue.waiting_news;
  }
  queue.items.push_back({{owner, queue.next_number++}, is_news, std::move(task)});
  queue.has_items.store(true, std::memory_order_relaxed);
  lock.unlock();  // Or the thread would wake only to wait for it.
  queue.posted.notify_one();
}

bool Dispatcher::is_in_callback() { return own_queue != nullptr; }
bool Dispatcher::is_wanted() const { return queue_->has_items.load(std::memory_order_relaxed); }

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
      queue.waiting_news -= item.is_news && is_due(item.label) ? 1U : 0U;
      return is_due(item.label);
    });
  }
  const Wait wait(&queue);
  if (!wait.is_safe()) return;
  queue.finished.wait(lock, [&] {
    return !(queue.running && is_due(*queue.running)) &&
           std::ranges::none_of(queue.items, is_due, &Queue::Item::label);
  });
}

void Dispatcher::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->stopping = true;
  }
  queue_->posted.notify_one();
  const Wait wait(queue_.get());
  wait.is_safe() ? thread_.join() : thread_.detach();
}

}  // namespace tanist::client
