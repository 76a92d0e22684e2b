#include "client/python/native/closing_pool.hpp"

#include <algorithm>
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
  if (topic.empty()) return true;
  const Clock::time_point end = Clock::now() + timeout;
  for (std::unique_lock lock(mutex_); closing_.contains(topic);) {
    const Clock::time_point counts_until = std::prev(closing_.upper_bound(topic))->second;
    const Clock::time_point now = Clock::now();
    if (now >= counts_until) break;
    if (now >= end) return false;
    finished_.wait_until(lock, std::min(end, counts_until));
  }
  return true;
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
