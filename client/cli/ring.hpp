#pragma once

#include "client/cli/render.hpp"

// The same-host ring, as `pub`, `sub` and `mirror` use it.
namespace tanist::cli {

struct RingFlags {
  std::string name;  // Empty for none.
  RingOptions options;
};

/// Returns `--ring`.
Flag declare_ring_to_write(Command& command, RingFlags& flags);

/// Prints its messages, up to `count`, until `--timeout` or a stop.
Result<Exit> print_ring(Invocation& invocation, const std::string& name, RingStart start,
                        std::optional<std::uint64_t> count, const Detail& detail);

}  // namespace tanist::cli
