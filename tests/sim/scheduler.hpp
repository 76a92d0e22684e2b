#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "coordination/base/random.hpp"

namespace tanist::sim {

/// Simulated time. Events at the same instant run in the order in which they were scheduled.
class Scheduler {
 public:
  explicit Scheduler(std::uint64_t seed) : random_(seed) {}

  Instant now() const { return now_; }
  Random& random() { return random_; }
  bool chance(std::uint64_t percent) { return random_.below(100) < percent; }

  void at(Instant when, std::function<void()> event) { events_.emplace(when, std::move(event)); }

  /// Says whether `done` came to hold within `limit`.
  bool run_until(const std::function<bool()>& done, Duration limit) {
    const Instant end = now_ + limit;
    while (!done()) {
      if (events_.empty() || events_.begin()->first > end) {
        now_ = end;
        return false;
      }
      const auto next = events_.extract(events_.begin());
      now_ = next.key();
      next.mapped()();
    }
    return true;
  }

 private:
  Instant now_{};
  Random random_;
  std::multimap<Instant, std::function<void()>> events_;
};

/// One run of a process. Its events wait while it is frozen, and vanish when it ends.
class Life : public std::enable_shared_from_this<Life> {
 public:
  explicit Life(Scheduler& scheduler) : scheduler_(scheduler) {}

  bool is_frozen() const { return frozen_; }
  void freeze() { frozen_ = true; }

  void thaw() {
    frozen_ = false;
    const auto self = shared_from_this();
    for (const auto& event : std::exchange(backlog_, {})) {
      if (self.use_count() > 1) event();  // An earlier one may have ended the process.
    }
  }

  void at(Instant when, std::function<void()> event) {
    scheduler_.at(when, [weak = weak_from_this(), event = std::move(event)] {
      if (const auto self = weak.lock()) self->frozen_ ? self->backlog_.push_back(event) : event();
    });
  }

  void after(Duration delay, std::function<void()> event) {
    at(scheduler_.now() + delay, std::move(event));
  }

 private:
  Scheduler& scheduler_;
  bool frozen_ = false;
  std::vector<std::function<void()>> backlog_;
};

}  // namespace tanist::sim
