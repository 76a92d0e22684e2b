#pragma once

#include <cstdint>
#include <random>

#include "coordination/base/time.hpp"

namespace tanist {

/// Seeded randomness. It avoids the standard distributions, whose results differ between
/// libraries, so that a simulator seed replays everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t nonzero() { return engine_() | 1U; }
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  Duration between(Duration low, Duration high) {
    return low + Duration(below(static_cast<std::uint64_t>((high - low).count()) + 1));
  }

 private:
  std::mt19937_64 engine_;
};

/// For shells only: a number from the operating system, never 0.
inline std::uint64_t fresh_random() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device() | 1U;
}

}  // namespace tanist
