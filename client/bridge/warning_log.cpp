#include "client/bridge/warning_log.hpp"

#include "coordination/base/command_line.hpp"

namespace tanist::bridge {
namespace {

constexpr Duration reporting_period = 10s;
constexpr std::size_t warnings_per_period = 5;

}  // namespace

void WarningLog::warn(const std::string& text) {
  tick();
  const std::lock_guard lock(mutex_);
  if (printed_.empty()) period_ends_ = steady_now() + reporting_period;
  if (printed_.size() < warnings_per_period && printed_.insert(text).second) return notice(text);
  ++suppressed_;
  last_suppressed_ = text;
}

void WarningLog::tick() {
  const std::lock_guard lock(mutex_);
  if (!printed_.empty() && steady_now() >= period_ends_) flush();
}

void WarningLog::flush() {
  if (suppressed_ > 0)
    notice(fmt::format("and {} more; the last: {}", suppressed_, last_suppressed_));
  suppressed_ = 0;
  printed_.clear();
}

}  // namespace tanist::bridge
