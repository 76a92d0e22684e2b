#include "coordination/wire/client_protocol.hpp"

#include "coordination/base/units.hpp"
#include "coordination/wire/codec.hpp"
#include "coordination/wire/level_one.hpp"

namespace tanist::wire {

Refusal refusal_of(HandleId handle, const Error& error) {
  if (error.code == Errc::forbidden) return {handle, error.message, RefusalCode::forbidden};
  return {handle, error.message, error.code == Errc::busy ? RefusalCode::busy : RefusalCode::other};
}

Error too_many_positions() {
  return fail(Errc::refused,
              "the subscription matches too many topics: their names, with {} bytes more for each, "
              "take over {}",
              bytes_of_opening(""), format_size(max_list_bytes));
}

Errc code_of(RefusalCode code) {
  if (code == RefusalCode::forbidden) return Errc::forbidden;
  return code == RefusalCode::busy ? Errc::busy : Errc::refused;
}

Bytes body_of(const Reply& reply) {
  if (const auto* deliver = std::get_if<Deliver>(&reply)) return deliver->batch;
  const auto* part = std::get_if<DeliverPart>(&reply);
  return part != nullptr ? part->bytes : Bytes();
}

Frame encode(const Request& request, Level level) { return codec::encode(request, level); }

Frame encode(const Reply& reply, Level level) {
  if (level == Level::one) return codec::encode(level_one::translate(reply), level);
  return codec::encode(reply, level);
}

Result<Request> decode_request(const Frame& frame) {
  return codec::decode<Request>(frame, "request");
}

Result<Reply> decode_reply(const Frame& frame) { return codec::decode<Reply>(frame, "reply"); }

}  // namespace tanist::wire
