#pragma once

#include <variant>

#include "client/mqtt/protocol/message.hpp"

// The packets of MQTT 3.1.1 and 5. Those of 3.1.1 are those of 5 without properties and reasons.
namespace tanist::mqtt {

enum class Version : std::uint8_t { v3 = 4, v5 = 5 };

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
  unsubscribe,
  unsuback,
  pingreq,
  pingresp,
  disconnect,
  auth
};

enum class PropertyId : std::uint8_t {
  format = 0x01,
  message_expiry = 0x02,
  content_type = 0x03,
  response_topic = 0x08,
  correlation_data = 0x09,
  subscription_id = 0x0B,
  session_expiry = 0x11,
  assigned_client_id = 0x12,
  server_keep_alive = 0x13,
  authentication_method = 0x15,
  authentication_data = 0x16,
  request_problem_information = 0x17,
  will_delay = 0x18,
  request_response_information = 0x19,
  server_reference = 0x1C,
  reason_string = 0x1F,
  receive_maximum = 0x21,
  topic_alias_maximum = 0x22,
  topic_alias = 0x23,
  user = 0x26,
  maximum_packet_size = 0x27,
};

/// The reason codes that the gateway gives or acts on. In a SUBACK, 0 to 2 are the granted QoS.
enum class Reason : std::uint8_t {
  success = 0x00,
  no_matching_subscribers = 0x10,
  no_subscription_existed = 0x11,
  unspecified_error = 0x80,
  malformed_packet = 0x81,
  protocol_error = 0x82,
  implementation_specific = 0x83,
  unsupported_version = 0x84,
  client_id_not_valid = 0x85,
  bad_user_name_or_password = 0x86,
  not_authorized = 0x87,
  server_unavailable = 0x88,
  server_busy = 0x89,
  server_shutting_down = 0x8B,
  bad_authentication_method = 0x8C,
  keep_alive_timeout = 0x8D,
  session_taken_over = 0x8E,
  topic_filter_invalid = 0x8F,
  topic_name_invalid = 0x90,
  packet_id_not_found = 0x92,
  receive_maximum_exceeded = 0x93,
  topic_alias_invalid = 0x94,
  packet_too_large = 0x95,
  quota_exceeded = 0x97,
};

constexpr bool is_failure(Reason reason) { return reason >= Reason::unspecified_error; }

/// A reason code, and its words for a person.
struct Answer {
  Reason reason = Reason::success;
  std::string why{};

  bool is_failure() const { return mqtt::is_failure(reason); }
};

/// What a client can take.
struct ClientTerms {
  Version version = Version::v3;
  std::uint16_t receive_maximum = UINT16_MAX;
  std::uint32_t max_packet_bytes = UINT32_MAX;
  std::uint16_t max_aliases = 0;
  bool wants_reason_strings = true;
};

struct Connect {
  ClientTerms terms{};
  std::string client_id{};
  bool clean_start = false;
  std::uint16_t keep_alive_seconds = 0;
  std::uint32_t session_expiry_seconds = 0;  // The most there is, for a persistent one of 3.1.1.
  std::optional<Will> will{};
  std::optional<std::string> user_name{};
  std::optional<std::string> password{};
  std::vector<UserProperty> user_properties{};
};

struct Connack {
  Answer answer{};
  bool has_session = false;
  std::uint16_t receive_maximum = 0;
  std::uint32_t max_packet_bytes = 0;
  std::uint16_t max_aliases = 0;

  // Each only if it is not what the client has asked for.
  std::optional<std::string> client_id{};
  std::optional<std::uint16_t> keep_alive_seconds{};
  std::optional<std::uint32_t> session_expiry_seconds{};
};

struct Publish {
  ApplicationMessage message;
  bool is_duplicate = false;
  PacketId id{};
  std::optional<std::uint16_t> alias{};
};

/// A PUBACK, PUBREC, PUBREL or PUBCOMP.
struct Acknowledgement {
  PacketType type;
  PacketId id;
  Answer answer{};
};

struct Subscribe {
  struct Item {
    std::string filter;
    SubscriptionOptions options;
  };
  PacketId id{};
  std::vector<Item> items{};
};

struct Unsubscribe {
  PacketId id{};
  std::vector<std::string> filters{};
};

/// A SUBACK or an UNSUBACK, with an answer for each filter.
struct FilterAnswers {
  PacketType type;
  PacketId id;
  std::vector<Answer> answers{};
};

struct Pingreq {};

struct Disconnect {
  Reason reason = Reason::success;
  std::optional<std::uint32_t> session_expiry_seconds{};
};

/// Bytes that no client may send. The connection ends with them.
struct Violation {
  Answer answer;
  std::optional<ClientTerms> terms{};  // Of a CONNECT, as far as it was read.
};

using ClientPacket = std::variant<Violation, Connect, Publish, Acknowledgement, Subscribe,
                                  Unsubscribe, Pingreq, Disconnect>;

}  // namespace tanist::mqtt
