#include "client/python/native/closing_pool.hpp"

#include <iterator>
#include <utility>

namespace tanist::python {
namespace {

constexpr std::size_t max_threads = 64;
constexpr milliseconds longest_idle{100};

}  // namespace

void ClosingPool::run(Task task, const std::string& topic) {
  const std::lock_guard lock(mutex_);
  if (idle_threads_ <= items_.size() && threads_ < max_threads) {
    std::thread([self = shared_from_this()] { self->work(); }).detach();
    ++threads_;
    ++idle_threads_;
  }
  items_.push_back({std::move(task), closing_.emplace(topic, Clock::now() + longest_collection)});
  posted_.notify_one();
}

bool ClosingPool::wait_until_closed(const std::string& topic, milliseconds timeout) {
  const auto is_closed = [&] {
    const auto [first, end] = closing_.equal_range(topic);
    return topic.empty() || first == end || std::prev(end)->second <= Clock::now();
  };
  std::unique_lock lock(mutex_);
  if (timeout == milliseconds::zero()) return is_closed();  // Even that wait is a system call.
  return finished_.wait_for(lock, timeout, is_closed);
}

void ClosingPool::work() {
  std::unique_lock lock(mutex_);
  while (posted_.wait_for(lock, longest_idle, [this] { return !items_.empty(); })) {
    Item item = std::move(items_.front());
    items_.pop_front();
    --idle_threads_;
    lock.unlock();
    std::exchange(item.task, {})();  // It may hold the last of a handle, which goes here too.
    lock.lock();
    ++idle_threads_;
    closing_.erase(item.topic);
    finished_.notify_all();
  }
  --idle_threads_;
  --threads_;
}

}  // namespace tanist::python
