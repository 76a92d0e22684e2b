#pragma once

#include <cstdint>

namespace tanist::mqtt::sim {

struct RunSummary {
  std::uint64_t messages = 0;
  std::uint64_t connections = 0;
  std::uint64_t restarts = 0;  // Of gateways that were taken for dead, or fell behind the trims.
  std::uint64_t trimmed_records = 0;
};

/// Runs three gateways and their clients under random faults, heals those, and requires that all
/// arrives. Throws if a promise is broken.
RunSummary run_seed(std::uint64_t seed);

}  // namespace tanist::mqtt::sim
