#pragma once

#include "coordination/base/result.hpp"
#include "coordination/base/stop_signal.hpp"

namespace tanist::deploy {

struct DemoOptions {
  std::string parent;  // Where its temporary folder goes, if not with the system's.
  int rounds = 3;      // Of killing, and of freezing, the leader.
};

/// Tells the story on stdout. Fails if a promise was broken.
Result<> run_demo(const DemoOptions& options, const StopSignal& stop);

}  // namespace tanist::deploy
