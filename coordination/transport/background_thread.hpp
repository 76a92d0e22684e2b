#pragma once

#include <thread>

#include "coordination/transport/loop.hpp"

namespace tanist::transport {

/// Runs blocking work away from the event loop. Its owners hand out one job at a time, so hardly
/// anything queues here.
class BackgroundThread {
 public:
  explicit BackgroundThread(Loop& loop) : loop_(loop), thread_([this] { jobs_.run(); }) {}
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  ~BackgroundThread() {
    jobs_.stop();
    thread_.join();
  }

  /// Calls `work` here, then `done` on the event loop with its result.
  void run(auto work, auto done) {
    jobs_.post([this, work = std::move(work), done = std::move(done)] {
      loop_.post([done, result = work()]() mutable { done(std::move(result)); });
    });
  }

  /// Likewise, but an idle event loop is not woken: `done` then runs here, as one of its tasks.
  void run_urgent(auto work, auto done) {
    jobs_.post([this, work = std::move(work), done = std::move(done)] {
      Task finish = [done, result = work()]() mutable { done(std::move(result)); };
      if (!loop_.try_run(finish)) loop_.post(std::move(finish));
    });
  }

 private:
  Loop& loop_;
  Loop jobs_{Loop::NoSockets{}};
  std::thread thread_;
};

}  // namespace tanist::transport
