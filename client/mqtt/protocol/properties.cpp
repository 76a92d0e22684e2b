#include "client/mqtt/protocol/properties.hpp"

#include <limits>

namespace tanist::mqtt {
namespace {

std::uint8_t read_flag(FieldReader& in) {
  const std::uint8_t flag = in.byte();
  in.require(flag <= 1, Reason::protocol_error, "a property that is 0 or 1 has another value");
  return flag;
}

template <class Number>
Number positive(FieldReader& in, Number number) {
  in.require(number > 0, Reason::protocol_error, "a property that cannot be 0 is 0");
  return number > 0 ? number : std::numeric_limits<Number>::max();
}

void read_value(FieldReader& in, PropertyId id, Properties& all) {
  MessageProperties& message = all.message;
  switch (id) {
    case PropertyId::format:
      return void(message.format = read_flag(in));
    case PropertyId::message_expiry:
      return void(message.expiry_seconds = in.four_bytes());
    case PropertyId::content_type:
      return void(message.content_type = in.text());
    case PropertyId::response_topic:
      return in.require(is_topic_name(message.response_topic.emplace(in.text())),
                        Reason::protocol_error, "a response topic is empty, or has a wildcard");
    case PropertyId::correlation_data:
      return void(message.correlation_data = in.binary());
    case PropertyId::user:
      message.user.push_back({in.text(), in.text()});
      return in.require(message.user.size() <= max_user_properties, Reason::quota_exceeded,
                        "a packet has too many user properties");
    case PropertyId::subscription_id:
      return void(all.subscription_id = positive(in, in.variable_integer()));
    case PropertyId::session_expiry:
      return void(all.session_expiry = in.four_bytes());
    case PropertyId::will_delay:
      return void(all.will_delay = in.four_bytes());
    case PropertyId::maximum_packet_size:
      return void(all.max_packet_bytes = positive(in, in.four_bytes()));
    case PropertyId::receive_maximum:
      return void(all.receive_maximum = positive(in, in.two_bytes()));
    case PropertyId::topic_alias_maximum:
      return void(all.max_aliases = in.two_bytes());
    case PropertyId::topic_alias:
      return void(all.alias = in.two_bytes());
    case PropertyId::request_problem_information:
      return void(all.wants_problems = read_flag(in));
    case PropertyId::request_response_information:
      return void(read_flag(in));
    case PropertyId::authentication_method:
      return void(all.authentication_method = in.text());
    case PropertyId::authentication_data:
      return void(all.authentication_data = in.binary());
    default:
      return void(in.text());  // A reason string or a server reference, which ask nothing of us.
  }
}

}  // namespace

Properties read_properties(FieldReader& in, Version version, PropertySet allowed) {
  Properties all;
  if (version == Version::v3) return all;
  const std::size_t length = in.variable_integer();
  in.require(length <= in.left(), Reason::malformed_packet, "the properties overrun their packet");
  const std::size_t left_after = in.has_failed() ? 0 : in.left() - length;
  for (PropertySet seen = 0; in.left() > left_after;) {
    const auto id = static_cast<PropertyId>(in.byte());
    const PropertySet bit = id <= PropertyId::maximum_packet_size ? set_of(id) : 0;
    in.require((allowed & bit) != 0, Reason::malformed_packet,
               "a property is unknown, or not one of this packet");
    in.require((seen & bit) == 0 || id == PropertyId::user, Reason::protocol_error,
               "a property is given twice");
    seen |= bit;
    read_value(in, id, all);
  }
  in.require(in.left() == left_after, Reason::malformed_packet, "a property overruns the others");
  return all;
}

}  // namespace tanist::mqtt
