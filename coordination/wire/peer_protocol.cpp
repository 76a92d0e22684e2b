#include "coordination/wire/peer_protocol.hpp"

#include "coordination/wire/codec.hpp"

namespace tanist::wire {

Lane lane_of(const PeerMessage& message) {
  const auto is_one_of = [&]<class... Kinds>(Kinds...) {
    return (std::holds_alternative<Kinds>(message.body) || ...);
  };
  const bool is_bulk = is_one_of(Probe{}, Append{}, InstallSnapshot{}, Fetch{}, Fetched{},
                                 FetchEnd{}, FetchRanges{}, Commit{}, Relayed{});
  return is_bulk ? Lane::bulk : Lane::control;
}

Frame encode(const PeerMessage& message, Level level) { return codec::encode(message, level); }

Result<PeerMessage> decode_peer_message(const Frame& frame) {
  return codec::decode<PeerMessage>(frame, "message from a broker");
}

}  // namespace tanist::wire
