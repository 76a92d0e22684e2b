#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace tanist {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

/// For shells only: a core is told the time.
inline Instant steady_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

inline WallTime wall_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

/// Puts times of the wall clock on the steady one, by how the two stood when it was made.
class ClockOffset {
 public:
  Instant to_steady(WallTime time) const { return Instant(time.time_since_epoch() - offset_); }

  /// How far the wall clock has been stepped since.
  Duration step() const { return ClockOffset().offset_ - offset_; }

 private:
  Duration offset_ = wall_now().time_since_epoch() - steady_now().time_since_epoch();
};

/// Counts only the time in which this process was running. One that was frozen or starved must
/// not blame its peers for a silence that it slept through.
class AwakeClock {
 public:
  /// A step longer than `longest_step` was a stall, and counts as no more than that.
  explicit AwakeClock(Duration longest_step) : longest_step_(longest_step) {}

  Instant advance(Instant real) {
    awake_ += std::min(real - last_real_.value_or(real), longest_step_);
    last_real_ = real;
    return awake_;
  }

 private:
  Duration longest_step_;
  std::optional<Instant> last_real_;
  Instant awake_{};
};

}  // namespace tanist
