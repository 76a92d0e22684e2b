#pragma once

#include <cstdint>

namespace tanist::sim {

struct RunSummary {
  std::uint64_t messages = 0;
  std::uint64_t epochs = 0;
  std::uint64_t installs = 0;
  std::int64_t microseconds = 0;
  std::uint64_t changes = 0;  // Of the members or the level.
  bool operator==(const RunSummary&) const = default;
};

/// Random clients and random faults, then a healed world that must make progress. The seed decides
/// everything. Throws `BrokenPromise`.
RunSummary run_seed(std::uint64_t seed, bool tracing = false);

}  // namespace tanist::sim
