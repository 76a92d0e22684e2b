#pragma once

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "client/shm/mapping.hpp"

namespace tanist::shm {

/// Makes a writer's ring anew when its file is removed. It has a thread, so that the writer pays
/// nothing for it, and an idle ring comes back too. It calls on the writer as a sleeping reader
/// does, by the futex. Only the writer's thread may call it. Borrows `ring`.
class RemovalWatch {
 public:
  explicit RemovalWatch(Mapping& ring);
  RemovalWatch(const RemovalWatch&) = delete;
  RemovalWatch& operator=(const RemovalWatch&) = delete;

  /// Sends the readers on to any replacement, where the next writer will be.
  ~RemovalWatch();

  /// Moves the ring to its replacement, if it has one. Call it between two messages, and each time
  /// after making the futex even. Throws `rejected` if the ring was removed and cannot be made
  /// anew.
  void switch_if_removed() {
    if (was_removed_) switch_over();
  }

 private:
  /// What a forked child must leave alone, since it has no such thread.
  struct Thread {
    std::mutex mutex;  // For all the members below, and for the ring's file.
    std::condition_variable stopped;
    bool is_stopping = false;
    std::thread thread;
  };

  void run();
  void replace();
  void switch_over();

  Mapping& ring_;
  const pid_t process_ = ::getpid();
  std::atomic<bool> was_removed_ = false;
  std::unique_ptr<Thread> thread_ = std::make_unique<Thread>();
  std::optional<Mapping> replacement_;
  std::optional<std::string> failure_;
};

}  // namespace tanist::shm
