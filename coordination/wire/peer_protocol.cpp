#include "coordination/wire/peer_protocol.hpp"

#include "coordination/wire/codec.hpp"

namespace tanist::wire {

Lane lane_of(const PeerMessage& message) {
  const bool follows_entries =
      std::holds_alternative<Append>(message.body) || std::holds_alternative<Probe>(message.body);
  return follows_entries ? Lane::bulk : Lane::control;
}

Frame encode(const PeerMessage& message) { return codec::encode(message); }

Result<PeerMessage> decode_peer_message(const Frame& frame) {
  return codec::decode<PeerMessage>(frame, "message from a broker");
}

}  // namespace tanist::wire
