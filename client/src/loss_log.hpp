#pragma once

#include <string>

#include "coordination/base/time.hpp"

namespace tanist::client {

/// Says on stderr what a subscription has missed, when the application has no callback for that.
/// It prints at most 10 lines in a minute. The rest are counted, and summed up before the next line
/// or at `flush`. One thread at a time may call it.
class LossLog {
 public:
  void warn(std::string line, Instant now);
  void flush();

 private:
  Instant period_ends_{};
  std::size_t printed_ = 0;
  std::size_t suppressed_ = 0;
  std::string last_suppressed_;
};

}  // namespace tanist::client
