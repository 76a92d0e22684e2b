#pragma once

#include <algorithm>

#include "coordination/base/time.hpp"

namespace tanist::replication {

constexpr int heartbeats_per_timeout = 6;

/// How long a peer may be silent before it counts as gone. On a sound link that is the configured
/// timeout. A lossy one shows itself in heartbeats that come late, and TCP then doubles its wait at
/// each further loss, so each late one buys several times its lateness, for a while.
class AdaptiveTimeout {
 public:
  explicit AdaptiveTimeout(Duration timeout) : least_(timeout) {}

  Duration timeout(Instant now) const {
    const Duration left = std::max(memory - (now - learnt_at_), Duration::zero());
    return std::max(least_, learnt_ * (left / 1ms) / (memory / 1ms));
  }

  void on_silence_ended(Duration silence, Instant now) {
    if (silence > 2 * timeout(now)) return;  // An outage, which says nothing of the link.
    const Duration wanted = margin * (silence - least_ / heartbeats_per_timeout);
    if (wanted <= timeout(now)) return;
    learnt_ = std::min(wanted, most_timeouts * least_);
    learnt_at_ = now;
  }

 private:
  static constexpr int margin = 6;
  static constexpr int most_timeouts = 10;
  static constexpr Duration memory = 30s;

  Duration least_;
  Duration learnt_{};
  Instant learnt_at_{};
};

}  // namespace tanist::replication
