#pragma once

#include <atomic>
#include <thread>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/time.hpp"

namespace tanist {

/// Turns SIGINT, SIGTERM, SIGHUP and a closed stdout into a request to stop. A second signal ends
/// the process at once. Make it before any thread, so that all inherit its signal mask.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  bool is_raised() const { return raised_; }

  /// Any thread.
  void raise();

  /// Whether it came from outside. A program that has raised it itself is not in a hurry.
  bool was_signalled() const { return signalled_; }

  /// Readable once raised, for those who wait on something else too.
  int descriptor() const { return raised_event_.get(); }

  /// Returns whether it was raised in time.
  bool wait_until(Instant deadline = Instant::max()) const;

 private:
  void watch();

  std::atomic<bool> raised_ = false;
  std::atomic<bool> signalled_ = false;
  Descriptor signals_;
  Descriptor raised_event_;
  Descriptor done_event_;
  std::thread thread_;
};

}  // namespace tanist
