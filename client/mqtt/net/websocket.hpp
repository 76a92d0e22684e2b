#pragma once

#include <memory>

#include "client/mqtt/net/codec.hpp"
#include "client/mqtt/net/origins.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::mqtt::net {

/// WebSocket as MQTT uses it: binary frames, whose bounds mean nothing, at any path. Borrows both.
std::unique_ptr<Codec> make_websocket_codec(transport::Loop& loop, const Origins& origins);

}  // namespace tanist::mqtt::net
