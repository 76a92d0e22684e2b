#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "client/python/native/waiting.hpp"

namespace tanist::python {

/// The threads on which a client's claims are released. The library's `close` blocks for a round
/// trip, so thousands at once would otherwise take a thread each. Any thread may call it.
class ClosingPool : public std::enable_shared_from_this<ClosingPool> {
 public:
  /// Beyond 64 at a time, tasks wait in order, and the client's handles bound their number.
  /// `topic` counts as closing until the task has run, or for `longest_collection`. It may be
  /// empty.
  void run(Task task, const std::string& topic);

  /// Waits until nothing on `topic` counts as closing, and says whether that came in time.
  bool wait_until_closed(const std::string& topic, milliseconds timeout);

 private:
  using Clock = std::chrono::steady_clock;
  using Topics = std::multimap<std::string, Clock::time_point>;

  struct Item {
    Task task;
    Topics::iterator topic;
  };

  void work();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::deque<Item> items_;
  Topics closing_;  // Each with the time at which it no longer counts. The latest comes last.
  std::size_t threads_ = 0;
  std::size_t idle_threads_ = 0;
};

}  // namespace tanist::python
