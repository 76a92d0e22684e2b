#pragma once

#include "coordination/base/descriptor.hpp"
#include "coordination/base/result.hpp"

// All on 127.0.0.1.
namespace tanist::deploy {

constexpr int ports_per_cluster = 100;

/// Listens on the port, which is then ours until the descriptor closes.
Result<Descriptor> hold_port(int port);

/// Empty if nothing listens there.
Descriptor connect_to(int port);

/// A hundred free ports. It holds the last, which tells others who look that the range is taken.
struct PortRange {
  int base;
  Descriptor marker;
};
Result<PortRange> reserve_ports();

}  // namespace tanist::deploy
