#pragma once

#include "client/mqtt/protocol/field_reader.hpp"

namespace tanist::mqtt {

/// The properties that a client can send, in any packet.
struct Properties {
  MessageProperties message;
  std::optional<std::uint32_t> subscription_id;
  std::optional<std::uint32_t> session_expiry;
  std::optional<std::uint32_t> will_delay;
  std::optional<std::uint32_t> max_packet_bytes;
  std::optional<std::uint16_t> receive_maximum;
  std::optional<std::uint16_t> max_aliases;
  std::optional<std::uint16_t> alias;
  std::optional<std::uint8_t> wants_problems;
  std::optional<std::string> authentication_method;
  std::optional<std::string> authentication_data;
};

/// A bit for each `PropertyId`.
using PropertySet = std::uint64_t;

constexpr PropertySet set_of(auto... ids) {
  return ((PropertySet{1} << static_cast<unsigned>(ids)) | ...);
}

constexpr PropertySet unsubscribe_properties = set_of(PropertyId::user);
constexpr PropertySet subscribe_properties = set_of(PropertyId::user, PropertyId::subscription_id);
constexpr PropertySet acknowledgement_properties =
    set_of(PropertyId::user, PropertyId::reason_string);
constexpr PropertySet disconnect_properties =
    acknowledgement_properties | set_of(PropertyId::session_expiry, PropertyId::server_reference);
constexpr PropertySet message_properties =
    set_of(PropertyId::user, PropertyId::format, PropertyId::message_expiry,
           PropertyId::content_type, PropertyId::response_topic, PropertyId::correlation_data);
constexpr PropertySet will_properties = message_properties | set_of(PropertyId::will_delay);
constexpr PropertySet publish_properties =
    message_properties | set_of(PropertyId::topic_alias, PropertyId::subscription_id);
constexpr PropertySet connect_properties =
    set_of(PropertyId::user, PropertyId::session_expiry, PropertyId::receive_maximum,
           PropertyId::maximum_packet_size, PropertyId::topic_alias_maximum,
           PropertyId::request_response_information, PropertyId::request_problem_information,
           PropertyId::authentication_method, PropertyId::authentication_data);

/// Each takes far more memory than its five bytes.
constexpr std::size_t max_user_properties = 1024;

/// Reads nothing in 3.1.1.
Properties read_properties(FieldReader& in, Version version, PropertySet allowed);

}  // namespace tanist::mqtt
