// The client's side of the few MQTT packets that the chaos run and the benchmark need. It shares no
// code with the gateway, so a mistake there cannot cancel out here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tanist::mqtt_client {

enum class Version : std::uint8_t { v311 = 4, v5 = 5 };

enum class PacketType : std::uint8_t {
  connect = 1,
  connack,
  publish,
  puback,
  pubrec,
  pubrel,
  pubcomp,
  subscribe,
  suback,
  disconnect = 14,
};

using PacketId = std::uint16_t;

struct Connect {
  std::string client_id;
  Version version = Version::v311;
  bool persistent = false;
  std::uint16_t keep_alive_seconds = 0;  // No PINGREQ is sent, so the client must publish so often.
  std::uint16_t receive_maximum = UINT16_MAX;  // Only MQTT 5 can say it.
  std::string will_topic{};                    // If not empty, it has a will at QoS 1.
  std::string will_payload{};
};

struct Publish {
  std::string_view topic;
  std::string_view payload;
  int qos = 0;
  bool retain = false;
};

/// Any packet from a server. It borrows the bytes that it was taken from.
struct Packet {
  PacketType type;
  PacketId id = 0;
  std::uint8_t reason = 0;  // In a SUBACK, that of the first filter.
  bool session_present = false;
  Publish message;
};

void put_connect(std::string& out, const Connect& connect);
void put_publish(std::string& out, Version version, PacketId id, const Publish& message);
void put_subscribe(std::string& out, Version version, PacketId id, std::string_view filter,
                   int qos);

/// A PUBACK, PUBREC, PUBREL or PUBCOMP of success.
void put_ack(std::string& out, PacketType type, PacketId id);

/// Sets the DUP flag of an encoded PUBLISH.
void mark_duplicate(std::string& publish);

/// Removes the first packet from `bytes`, if that is complete. Throws if it is malformed.
std::optional<Packet> take_packet(std::string_view& bytes, Version version);

}  // namespace tanist::mqtt_client
