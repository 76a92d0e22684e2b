#include "client/mqtt/protocol/encode.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"
#include "coordination/wire/binary.hpp"

namespace tanist::mqtt {
namespace {

/// MQTT's variable byte integer is LEB128.
using wire::put_varint;

template <wire::Fixed Number>
void put_field(std::string& out, Number number) {
  for (unsigned shift = 8 * sizeof number; shift > 0; shift -= 8)
    out.push_back(static_cast<char>(static_cast<std::uint32_t>(number) >> (shift - 8)));
}

void put_field(std::string& out, std::string_view text) {
  put_field(out, static_cast<std::uint16_t>(text.size()));
  out += text;
}

std::string fields(const auto&... values) {
  std::string out;
  (put_field(out, values), ...);
  return out;
}

template <class Value>
void put_property(std::string& out, PropertyId id, const std::optional<Value>& value) {
  if (value) out += fields(id, *value);
}

std::string with_length(std::string_view properties) {
  std::string out;
  wire::put_sized(out, properties);
  return out;
}

std::string properties_of(const Delivery& delivery, std::optional<std::uint16_t> alias) {
  const MessageProperties& given = delivery.message.properties;
  std::string out;
  put_property(out, PropertyId::format, given.format);
  put_property(out, PropertyId::message_expiry, given.expiry_seconds);
  put_property(out, PropertyId::content_type, given.content_type);
  put_property(out, PropertyId::response_topic, given.response_topic);
  put_property(out, PropertyId::correlation_data, given.correlation_data);
  put_property(out, PropertyId::topic_alias, alias);
  for (const std::uint32_t id : delivery.subscription_ids) {
    put_field(out, PropertyId::subscription_id);
    put_varint(out, id);
  }
  for (const auto& [name, value] : given.user) out += fields(PropertyId::user, name, value);
  return with_length(out);
}

std::optional<std::uint8_t> return_code_of(Reason reason) {
  switch (reason) {
    case Reason::success:
      return 0;
    case Reason::unsupported_version:
      return 1;
    case Reason::client_id_not_valid:
      return 2;
    case Reason::server_unavailable:
    case Reason::server_busy:
    case Reason::quota_exceeded:
      return 3;
    case Reason::bad_user_name_or_password:
      return 4;
    case Reason::not_authorized:
      return 5;
    default:
      return std::nullopt;
  }
}

}  // namespace

bool Encoder::packet(PacketType type, unsigned flags, Parts parts) {
  std::size_t body_bytes = 0;
  for (const std::string_view part : parts) body_bytes += part.size();
  std::string header(1, static_cast<char>(static_cast<unsigned>(type) << 4U | flags));
  put_varint(header, body_bytes);
  if (header.size() + body_bytes > terms_.max_packet_bytes) return false;
  out_ += header;
  for (const std::string_view part : parts) out_ += part;
  return true;
}

void Encoder::explained(PacketType type, std::string_view before, std::string_view why,
                        std::string_view after) {
  const bool may_explain =
      terms_.wants_reason_strings || type == PacketType::connack || type == PacketType::disconnect;
  if (may_explain && !why.empty()) {
    const std::string text = printable(why.substr(0, 1024));
    if (packet(type, 0, {before, with_length(fields(PropertyId::reason_string, text)), after}))
      return;
  }
  packet(type, 0, {before, with_length({}), after});
}

void Encoder::connack(const Connack& connack) {
  const Answer& answer = connack.answer;
  if (!is_v5()) {
    if (const auto code = return_code_of(answer.reason))
      packet(PacketType::connack, 0, {fields(connack.has_session, *code)});
    return;
  }
  const std::string head = fields(connack.has_session, answer.reason);
  if (answer.is_failure()) return explained(PacketType::connack, head, answer.why);
  std::string properties =
      fields(PropertyId::receive_maximum, connack.receive_maximum, PropertyId::maximum_packet_size,
             connack.max_packet_bytes, PropertyId::topic_alias_maximum, connack.max_aliases);
  put_property(properties, PropertyId::assigned_client_id, connack.client_id);
  put_property(properties, PropertyId::server_keep_alive, connack.keep_alive_seconds);
  put_property(properties, PropertyId::session_expiry, connack.session_expiry_seconds);
  packet(PacketType::connack, 0, {head, with_length(properties)});
}

bool Encoder::publish(const Delivery& delivery, PacketId id, bool is_duplicate) {
  const ApplicationMessage& message = delivery.message;
  const unsigned flags = (is_duplicate ? 8U : 0U) | static_cast<unsigned>(message.qos) << 1U |
                         (message.retain ? 1U : 0U);
  const auto write = [&](std::string_view topic, std::optional<std::uint16_t> alias) {
    return packet(PacketType::publish, flags,
                  {fields(static_cast<std::uint16_t>(topic.size())), topic,
                   message.qos == Qos::at_most_once ? "" : fields(id),
                   is_v5() ? properties_of(delivery, alias) : "", message.payload});
  };
  if (const auto known = aliases_.find(message.topic); known != aliases_.end()) {
    if (write("", known->second)) return true;
  } else if (aliases_.size() < terms_.max_aliases) {
    const auto alias = static_cast<std::uint16_t>(aliases_.size() + 1);
    if (write(message.topic, alias)) return aliases_.emplace(message.topic, alias).second;
  }
  return write(message.topic, std::nullopt);
}

void Encoder::acknowledge(const Acknowledgement& acknowledgement) {
  const auto& [type, id, answer] = acknowledgement;
  const unsigned flags = type == PacketType::pubrel ? 2 : 0;
  if (!is_v5() || answer.reason == Reason::success) {
    packet(type, flags, {fields(id)});
  } else if (answer.why.empty()) {
    packet(type, flags, {fields(id, answer.reason)});
  } else {
    explained(type, fields(id, answer.reason), answer.why);
  }
}

void Encoder::answer_filters(const FilterAnswers& answers) {
  std::string codes;
  for (const Answer& answer : answers.answers)
    put_field(codes, is_v5() ? answer.reason : std::min(answer.reason, Reason::unspecified_error));
  if (!is_v5()) {
    packet(answers.type, 0, {fields(answers.id), answers.type == PacketType::suback ? codes : ""});
    return;
  }
  const auto failed = std::ranges::find_if(answers.answers, &Answer::is_failure);
  explained(answers.type, fields(answers.id), failed == answers.answers.end() ? "" : failed->why,
            codes);
}

void Encoder::pingresp() { packet(PacketType::pingresp, 0, {}); }

void Encoder::disconnect(const Answer& answer) {
  if (is_v5()) explained(PacketType::disconnect, fields(answer.reason), answer.why);
}

}  // namespace tanist::mqtt
