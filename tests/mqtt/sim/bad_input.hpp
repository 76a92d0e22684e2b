#pragma once

#include <string>
#include <string_view>

namespace tanist::mqtt::sim {

/// What an MQTT 5 client may send, with most kinds of packet and three messages.
std::string sample_conversation();

/// Sends one gateway the bytes on a connection, and closes that. Throws unless the gateway then has
/// nothing left of the connection, and still serves another client. Returns how many messages the
/// bytes have published.
std::size_t run_bytes(std::string_view bytes);

}  // namespace tanist::mqtt::sim
