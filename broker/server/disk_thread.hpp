#pragma once

#include <thread>

#include "coordination/transport/loop.hpp"

namespace tanist::server {

/// Runs blocking disk work away from the event loop. The log hands out one job at a time, so
/// hardly anything queues here.
class DiskThread {
 public:
  explicit DiskThread(transport::Loop& loop) : loop_(loop), thread_([this] { jobs_.run(); }) {}
  DiskThread(const DiskThread&) = delete;
  DiskThread& operator=(const DiskThread&) = delete;
  ~DiskThread() {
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
      transport::Task finish = [done, result = work()]() mutable { done(std::move(result)); };
      if (!loop_.try_run(finish)) loop_.post(std::move(finish));
    });
  }

 private:
  transport::Loop& loop_;
  transport::Loop jobs_{transport::Loop::NoSockets{}};
  std::thread thread_;
};

}  // namespace tanist::server
