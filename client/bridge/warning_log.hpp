#pragma once

#include <mutex>
#include <set>
#include <string>

#include "coordination/base/time.hpp"

namespace tanist::bridge {

/// A rate-limited log on stderr, for what may go wrong at every message. Any thread may call it.
class WarningLog {
 public:
  ~WarningLog() { flush(); }

  /// A few different warnings in each period are printed at once, and the others are counted.
  void warn(const std::string& text);

  /// Prints the count when the period is over.
  void tick();

 private:
  void flush();

  std::mutex mutex_;
  Instant period_ends_{};
  std::set<std::string> printed_;
  std::uint64_t suppressed_ = 0;
  std::string last_suppressed_;
};

}  // namespace tanist::bridge
