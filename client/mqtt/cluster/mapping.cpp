#include "client/mqtt/cluster/mapping.hpp"

#include <charconv>

#include <fmt/format.h>

#include "client/mqtt/protocol/decode.hpp"
#include "client/src/internals.hpp"

namespace tanist::mqtt {
namespace {

constexpr std::string_view reserved_prefix = "mqtt-";
constexpr std::string_view escape_prefix = "mqtt-user-";

std::optional<std::uint32_t> number_up_to(std::uint32_t most, std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number > most) return std::nullopt;
  return number;
}

/// A native publisher may have written any of them, so one that MQTT cannot carry is left out.
void read_header(std::string_view name, std::string_view value, ApplicationMessage& message) {
  MessageProperties& properties = message.properties;
  if (name == "mqtt-qos") {
    message.qos = static_cast<Qos>(number_up_to(2, value).value_or(2));
  } else if (name == "mqtt-client") {
    message.publisher = value;
  } else if (name == "mqtt-retain") {
    message.retain = value == "1";
  } else if (name == "mqtt-expiry") {
    properties.expiry_seconds = number_up_to(UINT32_MAX, value);
  } else if (name == "mqtt-format") {
    properties.format = number_up_to(1, value);
  } else if (name == "mqtt-correlation-data") {
    if (value.size() <= UINT16_MAX) properties.correlation_data = value;
  } else if (!is_mqtt_string(name) || !is_mqtt_string(value)) {
    return;
  } else if (name == "mqtt-content-type") {
    properties.content_type = value;
  } else if (name == "mqtt-response-topic") {
    if (is_topic_name(value)) properties.response_topic = value;
  } else {
    if (name.starts_with(escape_prefix)) name.remove_prefix(escape_prefix.size());
    properties.user.push_back({std::string(name), std::string(value)});
  }
}

/// Takes the time since the commit off the expiry interval, and says whether any is left.
bool age(std::uint32_t& expiry_seconds, const Message& message) {
  const auto now = std::chrono::system_clock::now();
  const std::int64_t passed =
      std::max<std::int64_t>((now - message.committed_at().value_or(now)) / 1s, 0);
  if (passed > 0 && passed >= expiry_seconds) return false;
  expiry_seconds -= static_cast<std::uint32_t>(passed);
  return true;
}

}  // namespace

void add_to(client::Burst& burst, const ApplicationMessage& message, const PublishTerms& terms) {
  const MessageProperties& properties = message.properties;
  for (const auto& [name, value] : properties.user)
    burst.add_header(name.starts_with(reserved_prefix) ? std::string(escape_prefix) + name : name,
                     value);
  burst.add_header("mqtt-qos", std::string_view("012").substr(raw(message.qos), 1));
  burst.add_header("mqtt-client", message.publisher);
  if (message.retain) burst.add_header("mqtt-retain", "1");
  const auto add_if_set = [&](std::string_view name, const auto& value) {
    if (value) burst.add_header(name, fmt::to_string(*value));
  };
  add_if_set("mqtt-expiry", properties.expiry_seconds);
  add_if_set("mqtt-format", properties.format);
  add_if_set("mqtt-content-type", properties.content_type);
  add_if_set("mqtt-response-topic", properties.response_topic);
  add_if_set("mqtt-correlation-data", properties.correlation_data);

  std::optional<wire::ProducerSequence> once;
  if (terms.once) once = {raw(terms.once->first), raw(terms.once->second)};
  burst.add(message.payload,
            terms.retained_at ? std::optional(raw(*terms.retained_at)) : std::nullopt, once);
}

Arrival arrival_of(const Message& message) {
  Arrival arrival{{std::string(message.topic()), std::string(message.payload()), Qos::exactly_once},
                  Index{client::Internals::entry_of(message)},
                  Offset{message.offset()}};
  wire::Reader headers(client::Internals::headers_of(message));
  while (const auto header = wire::next_header(headers))
    read_header(header->first, header->second, arrival.message);
  if (arrival.message.retain && message.mark()) arrival.retained_at = Offset{*message.mark()};
  if (auto& expiry_seconds = arrival.message.properties.expiry_seconds)
    arrival.has_expired = !age(*expiry_seconds, message);
  return arrival;
}

Outcome outcome_of(const Receipt& receipt) {
  switch (receipt.status) {
    case Status::committed:
    case Status::sent:
      return {};
    case Status::standby:
      return {Outcome::Kind::standby};
    case Status::rejected:
      return {Outcome::Kind::refused, {Reason::quota_exceeded, receipt.cause}};
    default:
      return {Outcome::Kind::unknown};
  }
}

Answer answer_to(const Exception& error, Reason if_rejected) {
  switch (error.kind()) {
    case Exception::Kind::forbidden:
      return {Reason::not_authorized, error.what()};
    case Exception::Kind::rejected:
    case Exception::Kind::busy:
      return {if_rejected, error.what()};
    default:
      return {Reason::implementation_specific, error.what()};
  }
}

}  // namespace tanist::mqtt
