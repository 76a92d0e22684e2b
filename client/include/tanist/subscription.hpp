#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include <tanist/message.hpp>

namespace tanist {

namespace client {
class SubscriptionState;
}

/// Where a subscription starts. From there it joins the live stream with no gap and no repeat.
struct New {};
struct Oldest {};
struct Last {
  std::uint64_t count = 1;
};
struct From {
  std::uint64_t offset = 0;
};
using Start = std::variant<New, Oldest, Last, From>;

/// The offsets [from, to), which the subscriber will not get.
struct Gap {
  std::string topic{};
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};

constexpr std::size_t max_history = 100'000;

struct SubscribeOptions {
  Start start{};

  /// The size of a window: each message comes with those before it, and none comes while the topic
  /// has fewer than this.
  std::size_t history = 1;

  /// How much may wait here for the application, from 1 KiB to 64 MiB. The rest waits in the log.
  std::size_t buffer_bytes = std::size_t{4} << 20U;

  /// Both are called in order with the messages; when pulling, from inside `next`. After a deletion
  /// the subscription goes on at offset 0 of a new topic with the same name.
  std::function<void(const Gap&)> on_gap{};
  std::function<void(const std::string& topic)> on_deleted{};
};

/// A position in a topic, which moves on through failovers. Any thread may call it.
class Subscription {
 public:
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription();

  /// For a subscription without a handler. Gives nothing if the time runs out or it is closed.
  std::optional<Message> next(std::chrono::milliseconds timeout);
  std::optional<Window> next_window(std::chrono::milliseconds timeout);

  /// Where it started, and where the topic ended then: the history is [start_offset, live_offset).
  std::uint64_t start_offset() const;
  std::uint64_t live_offset() const;

  bool is_open() const;

  /// Once this returns, the handler is not running and never will, unless it is the caller.
  void close();

 private:
  friend class Client;
  explicit Subscription(std::shared_ptr<client::SubscriptionState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<client::SubscriptionState> state_;
};

}  // namespace tanist
