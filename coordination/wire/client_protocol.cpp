#include "coordination/wire/client_protocol.hpp"

#include "coordination/wire/codec.hpp"

namespace tanist::wire {

Bytes body_of(const Reply& reply) {
  if (const auto* deliver = std::get_if<Deliver>(&reply)) return deliver->batch;
  const auto* part = std::get_if<DeliverPart>(&reply);
  return part != nullptr ? part->bytes : Bytes();
}

Frame encode(const Request& request) { return codec::encode(request); }
Frame encode(const Reply& reply) { return codec::encode(reply); }

Result<Request> decode_request(const Frame& frame) {
  return codec::decode<Request>(frame, "request");
}

Result<Reply> decode_reply(const Frame& frame) { return codec::decode<Reply>(frame, "reply"); }

}  // namespace tanist::wire
