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

 private:
  transport::Loop& loop_;
  transport::Loop jobs_{transport::Loop::NoSockets{}};
  std::thread thread_;
};

}  // namespace tanist::server
