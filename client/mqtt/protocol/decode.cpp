#include "client/mqtt/protocol/decode.hpp"

#include <algorithm>

#include "client/mqtt/protocol/field_reader.hpp"
#include "client/mqtt/protocol/properties.hpp"
#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

bool has_bit(unsigned bits, unsigned position) { return ((bits >> position) & 1U) != 0; }

Qos qos_of(FieldReader& in, unsigned bits) {
  in.require((bits & 3U) != 3, Reason::malformed_packet, "there is no QoS 3");
  return static_cast<Qos>(std::min(bits & 3U, 2U));
}

PacketId read_id(FieldReader& in) {
  const std::uint16_t id = in.two_bytes();
  in.require(id != 0, Reason::protocol_error, "a packet id is 0");
  return PacketId{id};
}

void require_topic_name(FieldReader& in, const std::string& topic) {
  in.require(is_topic_name(topic), Reason::topic_name_invalid,
             "a topic name is empty, or has a wildcard");
}

/// Each costs a record and an answer, so a packet has only so many.
std::string read_filter(FieldReader& in, std::size_t earlier) {
  in.require(earlier < 1024, Reason::quota_exceeded, "a packet has over 1,024 filters");
  std::string filter = in.text();
  in.require(
      is_topic_filter(filter), Reason::malformed_packet,
      "a filter is empty, or has a wildcard that is not a whole level, or a # before its end");
  return filter;
}

Will read_will(FieldReader& in, Version version, unsigned flags) {
  Properties properties = read_properties(in, version, will_properties);
  Will will{{in.text(), in.binary(), qos_of(in, flags >> 3U), has_bit(flags, 5),
             std::move(properties.message)},
            properties.will_delay.value_or(0)};
  require_topic_name(in, will.message.topic);
  return will;
}

void read_connect_properties(FieldReader& in, Connect& connect) {
  const Version version = connect.terms.version;
  Properties properties = read_properties(in, version, connect_properties);
  in.require(!properties.authentication_method, Reason::bad_authentication_method,
             "there is no enhanced authentication here");
  in.require(!properties.authentication_data, Reason::protocol_error,
             "there is authentication data without a method");
  connect.terms = {version, properties.receive_maximum.value_or(UINT16_MAX),
                   properties.max_packet_bytes.value_or(UINT32_MAX),
                   properties.max_aliases.value_or(0), properties.wants_problems != 0};
  connect.session_expiry_seconds = properties.session_expiry.value_or(
      version == Version::v3 && !connect.clean_start ? UINT32_MAX : 0);
  connect.user_properties = std::move(properties.message.user);
}

Connect read_connect(FieldReader& in, Version version) {
  const std::string protocol = in.text();
  in.require(protocol == "MQTT" || protocol == "MQIsdp", Reason::malformed_packet,
             "the protocol is not MQTT");
  in.require(in.byte() == static_cast<std::uint8_t>(version) && protocol == "MQTT",
             Reason::unsupported_version, "only MQTT 3.1.1 and 5 are spoken here");
  const unsigned flags = in.byte();
  const bool has_will = has_bit(flags, 2);
  in.require(!has_bit(flags, 0) && (has_will || (flags & 0x38U) == 0), Reason::malformed_packet,
             "a CONNECT has a reserved flag, or a will's flags without a will");
  in.require(version == Version::v5 || has_bit(flags, 7) || !has_bit(flags, 6),
             Reason::malformed_packet, "there is a password without a user name");

  Connect connect{.terms{version}, .clean_start = has_bit(flags, 1)};
  connect.keep_alive_seconds = in.two_bytes();
  read_connect_properties(in, connect);
  connect.client_id = in.text();
  if (has_will) connect.will = read_will(in, version, flags);
  if (has_bit(flags, 7)) connect.user_name = in.text();
  if (has_bit(flags, 6)) connect.password = in.binary();
  return connect;
}

Publish read_publish(FieldReader& in, Version version, unsigned flags) {
  Publish publish{{in.text(), {}, qos_of(in, flags >> 1U), has_bit(flags, 0)}, has_bit(flags, 3)};
  ApplicationMessage& message = publish.message;
  in.require(message.qos != Qos::at_most_once || !publish.is_duplicate, Reason::malformed_packet,
             "a message at QoS 0 has the DUP flag");
  if (message.qos != Qos::at_most_once) publish.id = read_id(in);
  if (version == Version::v5) {
    Properties properties = read_properties(in, version, publish_properties);
    in.require(!properties.subscription_id, Reason::protocol_error,
               "a client's PUBLISH has a subscription identifier");
    publish.alias = properties.alias;
    message.properties = std::move(properties.message);
  }
  in.require(!message.topic.empty() || publish.alias, Reason::protocol_error,
             "a PUBLISH has no topic");
  if (!message.topic.empty()) require_topic_name(in, message.topic);
  message.payload = in.take(in.left());
  return publish;
}

/// Both the reason and the properties may be left out at the end.
std::pair<Reason, Properties> read_ending(FieldReader& in, Version version, PropertySet allowed) {
  if (version == Version::v3 || in.left() == 0) return {};
  const auto reason = static_cast<Reason>(in.byte());
  return {reason, in.left() == 0 ? Properties{} : read_properties(in, version, allowed)};
}

Acknowledgement read_acknowledgement(FieldReader& in, Version version, PacketType type) {
  const PacketId id = read_id(in);
  if (in.left() == 0) return {type, id};
  return {type, id, {read_ending(in, version, acknowledgement_properties).first}};
}

SubscriptionOptions read_options(FieldReader& in, Version version, std::uint32_t id) {
  const unsigned bits = in.byte();
  in.require(bits < (version == Version::v5 ? 0x40 : 0x04), Reason::malformed_packet,
             "a subscription's options have a reserved bit");
  in.require((bits & 3U) != 3 && (bits >> 4U) != 3, Reason::protocol_error,
             "a subscription's QoS or retain handling is 3");
  return {qos_of(in, bits), has_bit(bits, 2), has_bit(bits, 3),
          static_cast<RetainHandling>((bits >> 4U) % 3), id};
}

Subscribe read_subscribe(FieldReader& in, Version version) {
  Subscribe subscribe{read_id(in)};
  const Properties properties = read_properties(in, version, subscribe_properties);
  in.require(in.left() > 0, Reason::protocol_error, "a SUBSCRIBE has no filter");
  while (in.left() > 0) {
    Subscribe::Item item{read_filter(in, subscribe.items.size()),
                         read_options(in, version, properties.subscription_id.value_or(0))};
    in.require(!item.options.no_local || !item.filter.starts_with("$share/"),
               Reason::protocol_error, "a shared subscription has No Local");
    subscribe.items.push_back(std::move(item));
  }
  return subscribe;
}

Unsubscribe read_unsubscribe(FieldReader& in, Version version) {
  Unsubscribe unsubscribe{read_id(in)};
  read_properties(in, version, unsubscribe_properties);
  in.require(in.left() > 0, Reason::protocol_error, "an UNSUBSCRIBE has no filter");
  while (in.left() > 0) unsubscribe.filters.push_back(read_filter(in, unsubscribe.filters.size()));
  return unsubscribe;
}

ClientPacket read_body(FieldReader& in, const FixedHeader& header, Version version) {
  using enum PacketType;
  const PacketType type = header.type;
  const unsigned flags = type == pubrel || type == subscribe || type == unsubscribe ? 2 : 0;
  in.require(type == publish || header.flags == flags, Reason::malformed_packet,
             "a packet has the wrong reserved flags");
  switch (type) {
    case connect:
      return read_connect(in, version);
    case publish:
      return read_publish(in, version, header.flags);
    case puback:
    case pubrec:
    case pubrel:
    case pubcomp:
      return read_acknowledgement(in, version, type);
    case subscribe:
      return read_subscribe(in, version);
    case unsubscribe:
      return read_unsubscribe(in, version);
    case pingreq:
      return Pingreq{};
    case disconnect: {
      const auto [reason, properties] = read_ending(in, version, disconnect_properties);
      return Disconnect{reason, properties.session_expiry};
    }
    default:
      in.require(false, type == PacketType{} ? Reason::malformed_packet : Reason::protocol_error,
                 "a client may not send this type of packet");
      return {};
  }
}

}  // namespace

std::optional<FixedHeader> peek_header(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  const std::string_view length = bytes.substr(1, 4);
  if (length.size() < 4 && std::ranges::all_of(length, [](char c) { return (c & 0x80) != 0; }))
    return std::nullopt;
  FieldReader in(bytes);
  const std::uint8_t first = in.byte();
  const std::size_t body_bytes = in.variable_integer();
  const std::size_t header_bytes = bytes.size() - in.left();
  return FixedHeader{static_cast<PacketType>(first >> 4U), static_cast<std::uint8_t>(first & 15U),
                     header_bytes, header_bytes + body_bytes, in.has_failed()};
}

Version version_of_connect(const FixedHeader& header, std::string_view bytes) {
  FieldReader in(bytes.substr(header.header_bytes));
  in.take(in.two_bytes());
  return in.byte() == static_cast<std::uint8_t>(Version::v5) ? Version::v5 : Version::v3;
}

ClientPacket decode(const FixedHeader& header, std::string_view bytes, Version version) {
  FieldReader in(bytes.substr(header.header_bytes, header.packet_bytes - header.header_bytes));
  ClientPacket packet = read_body(in, header, version);
  in.require(in.left() == 0, Reason::malformed_packet, "a packet has bytes left over");
  if (!in.has_failed()) return packet;
  const auto* connect = std::get_if<Connect>(&packet);
  return Violation{in.failure(), connect != nullptr ? std::optional(connect->terms) : std::nullopt};
}

bool is_mqtt_string(std::string_view text) {
  const auto is_ascii = [](char c) { return static_cast<signed char>(c) > 0; };
  return text.size() <= UINT16_MAX &&
         (std::ranges::all_of(text, is_ascii) ||
          (text.find('\0') == std::string_view::npos && is_utf8(text)));
}

bool is_topic_name(std::string_view topic) {
  return !topic.empty() && std::ranges::none_of(topic, [](char c) { return c == '+' || c == '#'; });
}

bool is_topic_filter(std::string_view filter) {
  for (std::size_t at = 0; at < filter.size(); ++at) {
    if (filter[at] != '+' && filter[at] != '#') continue;
    const bool ends_level = at + 1 == filter.size() || (filter[at] == '+' && filter[at + 1] == '/');
    if (!ends_level || (at > 0 && filter[at - 1] != '/')) return false;
  }
  return !filter.empty();
}

}  // namespace tanist::mqtt
