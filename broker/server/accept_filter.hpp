#pragma once

#include <cstddef>
#include <cstdint>

// ZeroMQ accepts connections on its own thread until no descriptor is left, and then spins. The
// listener closes the excess, but only once its loop has heard of them. So this program defines
// `accept4`, which ZeroMQ then calls in place of the C library's. Any thread.
namespace tanist::server {

/// A connection that would get this descriptor or a higher one is closed at once. The system gives
/// out the lowest number that is free, so those above stay free for the broker's own use.
void refuse_connections_from(std::size_t descriptor);

std::uint64_t refused_connections();

}  // namespace tanist::server
