#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tanist {

namespace client {
struct Internals;
struct Origin;
class MessageStream;
}  // namespace client

/// The names and values that accompany a payload. Both may hold any bytes. Headers keep their
/// order, and a name may repeat.
using Headers = std::vector<std::pair<std::string, std::string>>;

/// What a message may have besides its payload.
struct MessageOptions {
  /// The headers that subscribers get with the payload.
  Headers headers{};

  /// Makes this a key message. A subscriber can start at a topic's last key message, and retention
  /// by count keeps that message and all after it.
  bool is_key = false;

  /// The message's number in a feed that several publishers have, such as a sequence number or a
  /// time. It is at most 2^63 - 1. A gapless publisher must give every message a higher mark than
  /// the one before.
  std::optional<std::uint64_t> mark{};
};

/// All that a `Message` tells, for making one that no cluster has delivered.
struct MessageParts {
  std::string topic{};                              ///< The topic's full name.
  std::string publisher{};                          ///< The name of the sender.
  std::string_view payload{};                       ///< The bytes, which the message copies.
  MessageOptions options{};                         ///< The headers, the key flag and the mark.
  std::uint64_t offset = 0;                         ///< The position in the topic.
  std::chrono::system_clock::time_point sent_at{};  ///< When it was sent.

  /// When it was committed, if it was.
  std::optional<std::chrono::system_clock::time_point> committed_at{};
};

/// One delivered message, request or reply. Copying it is cheap. The views that it returns stay
/// valid, on any thread, for as long as a copy exists.
class Message {
 public:
  /// Makes an empty message, with no topic.
  Message() = default;

  /// Makes a message from its parts, as a test does, or a process to which one was handed on. Its
  /// `ack()` does nothing.
  explicit Message(const MessageParts& parts);

  /// Returns the bytes that were sent.
  std::string_view payload() const { return payload_; }

  /// Returns the topic's full name, even if the subscription has wildcards.
  std::string_view topic() const;

  /// Returns the name of the publisher or, for a request or a reply, of its sender.
  std::string_view publisher() const;

  /// Returns a copy of all the headers, in the order in which they were given.
  Headers headers() const;

  /// Returns the value of the first header of that name, if there is one.
  std::optional<std::string_view> header(std::string_view name) const;

  /// Returns whether it was sent with `MessageOptions::is_key`.
  bool is_key() const { return is_key_; }

  /// Returns its `MessageOptions::mark`, if it was given one.
  std::optional<std::uint64_t> mark() const { return mark_; }

  /// Returns its position in the topic. Offsets count from 0, and none is skipped. Requests and
  /// replies have 0.
  std::uint64_t offset() const { return offset_; }

  /// Returns when it was sent, by the publisher's clock and to the microsecond.
  std::chrono::system_clock::time_point sent_at() const { return sent_at_; }

  /// Returns when it was committed, by the leader's clock and to the microsecond. `Since` and
  /// `SubscribeOptions::until` go by this time. Requests and replies have none, and nor has what a
  /// leader of Tanist 0.1 delivers.
  std::optional<std::chrono::system_clock::time_point> committed_at() const;

  /// Acknowledges the message: a durable subscription moves past it, and past all before it in its
  /// topic. The call does not wait. It does nothing if the subscription is not durable, or is
  /// closed.
  void ack() const;

 private:
  friend class client::MessageStream;
  friend struct client::Internals;

  std::shared_ptr<const client::Origin> origin_;
  std::string_view payload_;
  std::string_view headers_;
  std::optional<std::uint64_t> mark_;
  bool is_key_ = false;
  std::uint64_t offset_ = 0;
  std::chrono::system_clock::time_point sent_at_;
};

/// A topic's latest messages, oldest first.
using Window = std::deque<Message>;

}  // namespace tanist
