#include "tests/bench/mqtt_client/packets.hpp"

#include <stdexcept>

#include <fmt/core.h>

namespace tanist::mqtt_client {
namespace {

constexpr unsigned duplicate_flag = 0x08;
constexpr unsigned reserved_flags = 0x02;  // Of a PUBREL and a SUBSCRIBE.
constexpr unsigned clean_start_flag = 0x02;
constexpr unsigned will_flags = 0x0C;
constexpr unsigned session_expiry_property = 0x11;
constexpr unsigned receive_maximum_property = 0x21;
constexpr unsigned session_expiry_seconds = 3600;

void put_byte(std::string& out, std::size_t value) { out.push_back(static_cast<char>(value)); }

void put_u16(std::string& out, std::size_t value) {
  put_byte(out, value >> 8U);
  put_byte(out, value);
}

void put_text(std::string& out, std::string_view text) {
  put_u16(out, text.size());
  out += text;
}

void put_header(std::string& out, PacketType type, unsigned flags, std::size_t length) {
  put_byte(out, static_cast<unsigned>(type) << 4U | flags);
  for (; length >= 0x80; length >>= 7U) put_byte(out, length | 0x80U);
  put_byte(out, length);
}

/// Removes a variable byte integer from `bytes`, if that is complete.
std::optional<std::size_t> take_length(std::string_view& bytes) {
  std::size_t length = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (at == 4) throw std::runtime_error("the server has sent a length of over four bytes");
    const auto byte = static_cast<std::uint8_t>(bytes[at]);
    length |= std::size_t{byte & 0x7FU} << (7 * at);
    if (byte >= 0x80) continue;
    bytes.remove_prefix(at + 1);
    return length;
  }
  return std::nullopt;
}

/// What follows a packet's fixed header.
struct Body {
  std::string_view rest;
  Version version;

  std::string_view take(std::size_t count) {
    if (count > rest.size()) throw std::runtime_error("the server has sent a truncated packet");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1).front()); }
  std::uint8_t optional_byte() { return rest.empty() ? 0 : byte(); }

  std::uint16_t u16() {
    const unsigned high = byte();
    return static_cast<std::uint16_t>(high << 8U | byte());
  }

  void skip_properties() {
    if (version == Version::v5) take(take_length(rest).value_or(SIZE_MAX));
  }
};

Packet decode(std::uint8_t first_byte, Body body) {
  Packet packet{.type = static_cast<PacketType>(first_byte >> 4U)};
  switch (packet.type) {
    case PacketType::connack:
      packet.session_present = body.byte() == 1;
      packet.reason = body.byte();
      return packet;
    case PacketType::publish:
      packet.message.qos = first_byte >> 1 & 3;
      packet.message.topic = body.take(body.u16());
      if (packet.message.qos > 0) packet.id = body.u16();
      body.skip_properties();
      packet.message.payload = body.rest;
      return packet;
    case PacketType::puback:
    case PacketType::pubrec:
    case PacketType::pubrel:
    case PacketType::pubcomp:
      packet.id = body.u16();
      packet.reason = body.optional_byte();
      return packet;
    case PacketType::suback:
      packet.id = body.u16();
      body.skip_properties();
      packet.reason = body.byte();
      return packet;
    case PacketType::disconnect:
      packet.reason = body.optional_byte();
      return packet;
    default:
      throw std::runtime_error(fmt::format("the server has sent a packet {:#04x}", first_byte));
  }
}

}  // namespace

void put_connect(std::string& out, const Connect& connect) {
  std::string body;
  put_text(body, "MQTT");
  put_byte(body, static_cast<std::size_t>(connect.version));
  const bool has_will = !connect.will_topic.empty();
  put_byte(body, (connect.persistent ? 0 : clean_start_flag) | (has_will ? will_flags : 0));
  put_u16(body, connect.keep_alive_seconds);
  if (connect.version == Version::v5) {
    std::string properties;
    put_byte(properties, session_expiry_property);
    put_u16(properties, 0);  // The upper half of four bytes.
    put_u16(properties, connect.persistent ? session_expiry_seconds : 0);
    put_byte(properties, receive_maximum_property);
    put_u16(properties, connect.receive_maximum);
    put_byte(body, properties.size());
    body += properties;
  }
  put_text(body, connect.client_id);
  if (has_will) {
    if (connect.version == Version::v5) put_byte(body, 0);
    put_text(body, connect.will_topic);
    put_text(body, connect.will_payload);
  }
  put_header(out, PacketType::connect, 0, body.size());
  out += body;
}

void put_publish(std::string& out, Version version, PacketId id, const Publish& message) {
  const bool has_id = message.qos > 0;
  const bool has_properties = version == Version::v5;
  put_header(out, PacketType::publish,
             static_cast<unsigned>(message.qos) << 1U | (message.retain ? 1U : 0U),
             2 + message.topic.size() + (has_id ? 2 : 0) + (has_properties ? 1 : 0) +
                 message.payload.size());
  put_text(out, message.topic);
  if (has_id) put_u16(out, id);
  if (has_properties) put_byte(out, 0);
  out += message.payload;
}

void put_subscribe(std::string& out, Version version, PacketId id, std::string_view filter,
                   int qos) {
  std::string body;
  put_u16(body, id);
  if (version == Version::v5) put_byte(body, 0);
  put_text(body, filter);
  put_byte(body, static_cast<std::size_t>(qos));
  put_header(out, PacketType::subscribe, reserved_flags, body.size());
  out += body;
}

void put_ack(std::string& out, PacketType type, PacketId id) {
  put_header(out, type, type == PacketType::pubrel ? reserved_flags : 0, 2);
  put_u16(out, id);
}

void mark_duplicate(std::string& publish) {
  publish.front() = static_cast<char>(static_cast<std::uint8_t>(publish.front()) | duplicate_flag);
}

std::optional<Packet> take_packet(std::string_view& bytes, Version version) {
  if (bytes.empty()) return std::nullopt;
  const auto first_byte = static_cast<std::uint8_t>(bytes.front());
  std::string_view rest = bytes.substr(1);
  const std::optional<std::size_t> length = take_length(rest);
  if (!length || *length > rest.size()) return std::nullopt;
  bytes = rest.substr(*length);
  return decode(first_byte, {rest.substr(0, *length), version});
}

}  // namespace tanist::mqtt_client
