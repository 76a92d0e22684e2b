#pragma once

#include <cstdio>
#include <cstdlib>

namespace tanist {

[[noreturn]] inline void check_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: internal error: %s does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace tanist

/// Stops the process on a bug of ours, in every build. Never for bytes from a peer or a disk.
#define CHECK(condition) \
  ((condition) ? void() : ::tanist::check_failed(#condition, __FILE__, __LINE__))
