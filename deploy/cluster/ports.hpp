#pragma once

#include "coordination/base/descriptor.hpp"
#include "coordination/base/result.hpp"

// All on 127.0.0.1.
namespace tanist::deploy {

constexpr int ports_per_cluster = 100;

inline std::string local_address(int port) { return fmt::format("127.0.0.1:{}", port); }

/// Listens on the port, which is then ours until the descriptor closes.
Result<Descriptor> hold_port(int port);

/// Empty if nothing listens there.
Descriptor connect_to(int port);

/// The beginning of what a server says before it hangs up. Empty if it says nothing in time.
std::string ask(int port, std::string_view question);

/// A hundred free ports. It holds the last, which tells others who look that the range is taken.
struct PortRange {
  int base;
  Descriptor marker;
};
Result<PortRange> reserve_ports();

}  // namespace tanist::deploy
