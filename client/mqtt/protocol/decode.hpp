#pragma once

#include <string_view>

#include "client/mqtt/protocol/packets.hpp"

namespace tanist::mqtt {

struct FixedHeader {
  PacketType type;
  std::uint8_t flags;
  std::size_t header_bytes;
  std::size_t packet_bytes;  // With the header.
  bool is_malformed = false;
};

/// Nothing until all of it has arrived.
std::optional<FixedHeader> peek_header(std::string_view bytes);

/// In which version to answer a CONNECT, even one that is malformed or has partly arrived.
Version version_of_connect(const FixedHeader& header, std::string_view bytes);

/// `bytes` begin with the whole packet.
ClientPacket decode(const FixedHeader& header, std::string_view bytes, Version version);

/// Whether MQTT can carry it as a string.
bool is_mqtt_string(std::string_view text);

/// By the rules of MQTT, which are wider than Tanist's.
bool is_topic_name(std::string_view topic);
bool is_topic_filter(std::string_view filter);

}  // namespace tanist::mqtt
