#include "client/src/loss_log.hpp"

#include <cstdio>
#include <utility>

namespace tanist::client {
namespace {

constexpr Duration period = 1min;
constexpr std::size_t lines_per_period = 10;

}  // namespace

void LossLog::warn(std::string line, Instant now) {
  if (now >= period_ends_) {
    flush();
    printed_ = 0;
    period_ends_ = now + period;
  }
  if (printed_ == lines_per_period) {
    ++suppressed_;
    last_suppressed_ = std::move(line);
    return;
  }
  if (++printed_ == lines_per_period) line += "; more within this minute are only counted";
  std::fprintf(stderr, "tanist: %s\n", line.c_str());
}

void LossLog::flush() {
  if (suppressed_ == 0) return;
  std::fprintf(stderr, "tanist: and %zu more; the last: %s\n", std::exchange(suppressed_, 0),
               last_suppressed_.c_str());
}

}  // namespace tanist::client
