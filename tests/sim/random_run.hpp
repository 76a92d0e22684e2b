#pragma once

#include <cstdint>

namespace tanist::sim {

struct RunSummary {
  std::uint64_t messages = 0;
  std::uint64_t epochs = 0;
  std::uint64_t installs = 0;
  std::int64_t microseconds = 0;
  std::uint64_t changes = 0;  // Of the members or the level.
  std::uint64_t jobs = 0;
  std::uint64_t relayed = 0;  // Deliveries.
  bool operator==(const RunSummary&) const = default;
};

/// With `jobs`, the faults and the operator are the same, but the clients do little else than work
/// on jobs. Such a run is shorter, and has more of them. So it is with `live`, in which they relay
/// topics and read from followers.
enum class Load { everything, jobs, live };

/// Random clients and random faults, then a healed world that must make progress. The seed decides
/// everything. Throws `BrokenPromise`.
RunSummary run_seed(std::uint64_t seed, bool tracing = false, Load load = Load::everything);

}  // namespace tanist::sim
