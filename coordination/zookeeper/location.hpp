#pragma once

#include <string>
#include <string_view>

#include "coordination/base/keys.hpp"
#include "coordination/base/result.hpp"

namespace tanist::zk {

/// Where a cluster keeps its znodes.
struct Location {
  std::string servers;     // HOST:PORT,...
  std::string chroot;      // Empty, or a path such as /feeds.
  std::string password{};  // If set, only its holders can change the znodes that they make.
  std::optional<Rotation> rotation{};  // In place of `password`, once the key has been replaced.

  std::string text() const { return servers + chroot; }
};

/// Reads `HOST:PORT[,...][/chroot]`.
Result<Location> parse_location(std::string_view text);

}  // namespace tanist::zk
