#pragma once

#include "coordination/wire/frame.hpp"
#include "tests/sim/checker.hpp"

namespace tanist::sim {

/// Takes a frame through the real packets and their limits, and decodes what comes out.
template <class Message>
Message through_wire(const wire::Frame& frame, Result<Message> (*decode)(const wire::Frame&)) {
  wire::Packer packer;
  packer.add(frame);
  wire::Unpacker unpacker;
  for (Bytes& packet : packer.take_packets()) {
    require(packet.size() <= wire::max_packet_bytes, "a packet has {} bytes", packet.size());
    unpacker.add(std::move(packet));
  }
  const auto arrived = unpacker.next();
  Result<Message> message = arrived ? decode(arrived->value()) : arrived.error();
  if (!message) throw BrokenPromise("what was sent cannot arrive: " + message.error().message);
  return std::move(*message);
}

}  // namespace tanist::sim
