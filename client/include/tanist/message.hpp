#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>

namespace tanist {

namespace client {
struct Origin;
class MessageStream;
}  // namespace client

/// One delivered message. A copy is cheap, and keeps its views valid on any thread.
class Message {
 public:
  std::string_view payload() const { return payload_; }
  std::string_view topic() const;
  std::string_view publisher() const;

  /// Its place in the topic. Offsets count from 0, without holes.
  std::uint64_t offset() const { return offset_; }

  /// By the publisher's clock, to the microsecond.
  std::chrono::system_clock::time_point sent_at() const { return sent_at_; }

 private:
  friend class client::MessageStream;
  Message() = default;

  std::shared_ptr<const client::Origin> origin_;
  std::string_view payload_;
  std::uint64_t offset_ = 0;
  std::chrono::system_clock::time_point sent_at_;
};

/// A topic's latest messages, oldest first.
using Window = std::deque<Message>;

}  // namespace tanist
