#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What both the packets and the journal speak of. The declarations are the journal's format.
namespace tanist::mqtt {

enum class Qos : std::uint8_t { at_most_once, at_least_once, exactly_once };
constexpr Qos last_of(Qos) { return Qos::exactly_once; }

enum class PacketId : std::uint16_t {};

/// Goes round, and leaves out 0.
constexpr PacketId next_after(PacketId id) {
  return static_cast<PacketId>(static_cast<unsigned>(id) % UINT16_MAX + 1);
}

struct UserProperty {
  std::string name;
  std::string value;

  bool operator==(const UserProperty&) const = default;
};

/// The properties that travel from the publisher to the subscribers.
struct MessageProperties {
  std::optional<std::uint8_t> format{};
  std::optional<std::uint32_t> expiry_seconds{};  // That are left.
  std::optional<std::string> content_type{};
  std::optional<std::string> response_topic{};
  std::optional<std::string> correlation_data{};
  std::vector<UserProperty> user{};

  bool operator==(const MessageProperties&) const = default;
};

struct ApplicationMessage {
  std::string topic;
  std::string payload;
  Qos qos = Qos::at_most_once;
  bool retain = false;
  MessageProperties properties{};
  std::string publisher{};  // Its client id.

  /// No less than it takes in a record.
  std::size_t size() const {
    std::size_t bytes = 64 + topic.size() + payload.size() + publisher.size();
    for (const auto* text :
         {&properties.content_type, &properties.response_topic, &properties.correlation_data})
      bytes += *text ? (*text)->size() : 0;
    for (const auto& [name, value] : properties.user) bytes += 8 + name.size() + value.size();
    return bytes;
  }

  /// What it counts for in the limits on memory.
  std::size_t footprint() const { return size() + properties.user.size() * sizeof(UserProperty); }
  bool operator==(const ApplicationMessage&) const = default;
};

struct Will {
  ApplicationMessage message;
  std::uint32_t delay_seconds = 0;
};

enum class RetainHandling : std::uint8_t { always, if_new, never };
constexpr RetainHandling last_of(RetainHandling) { return RetainHandling::never; }

struct SubscriptionOptions {
  Qos qos = Qos::at_most_once;
  bool no_local = false;
  bool retain_as_published = false;
  RetainHandling retain_handling = RetainHandling::always;
  std::uint32_t id = 0;  // 0 is none.
};

/// A message as one client gets it: with the QoS and the retain flag of its subscriptions.
struct Delivery {
  ApplicationMessage message;
  std::vector<std::uint32_t> subscription_ids{};

  std::size_t size() const { return message.size() + 4 * subscription_ids.size(); }
};

}  // namespace tanist::mqtt
