#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include <tanist/message.hpp>
#include <tanist/ownership.hpp>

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
struct LastKey {};  // As `New`, if the topic keeps no key message.
using Start = std::variant<New, Oldest, Last, From, LastKey>;

/// What happens to a subscriber that falls behind.
enum class Slow {
  lossless,  // It gets everything, later. It has a gap only if retention overtakes it.
  latest,    // It gets the newest message of each topic, and a gap for the rest.
  fail,      // Beyond `max_lag`, or at any gap, it is told of the gap and ends with an error.
             // A durable one stays before the gap until it is read with another policy.
};

/// What a subscription shares with the client's other work.
enum class Isolation {
  none,        // The connection, and the thread on which handlers take turns.
  thread,      // Only the connection.
  connection,  // Neither.
};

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

  Slow slow = Slow::lossless;
  std::uint64_t max_lag = 10'000;  // Messages of one topic, besides the history that it asked for.

  Isolation isolation = Isolation::none;

  /// With a name, the cluster keeps the position, and `start` counts only the first time. Of the
  /// subscribers with one name and topic, the earliest live one is served, and the others stand by.
  std::string durable{};

  /// The position moves when the handler returns or, when pulling, at the same thread's next call.
  /// Leaving a loop does not move it, so call `Message::ack` for a last message that is finished;
  /// only `close` after a single call of `next` does that by itself.
  /// With `manual_ack`, which several pulling threads need, only that moves it past a message.
  /// Either way, a handler or an `on_gap` that throws ends the subscription.
  bool manual_ack = false;
  std::chrono::milliseconds lease{1000};
  std::function<void(const RoleChange&)> on_role{};

  /// These are called in order with the messages; when pulling, from inside `next`. After a
  /// deletion the subscription goes on at offset 0 of a new topic with the same name. Without
  /// `on_gap` or `on_deleted`, a line on stderr tells of it, except with `Slow::latest`.
  std::function<void(const Gap&)> on_gap{};
  std::function<void(const std::string& topic)> on_deleted{};
  std::function<void(const OwnerChange&)> on_owner{};

  /// For pulling from an event loop. Once `next` has found nothing, this is called when it may find
  /// something again, or has an error to throw.
  std::function<void()> on_readable{};

  /// A durable position moves past a gap once `on_gap` has returned and the messages before the gap
  /// are acknowledged. With this, for an `on_gap` that only passes the gap on, it waits for
  /// `Subscription::ack`, or for the acknowledgement of a later message.
  bool manual_gap_ack = false;
};

/// A position in a topic, or in each that matches, which moves on through failovers. Any thread may
/// call it.
class Subscription {
 public:
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription();

  /// For a subscription without a handler. Gives nothing if the time runs out or it is closed.
  std::optional<Message> next(std::chrono::milliseconds timeout);
  std::optional<Window> next_window(std::chrono::milliseconds timeout);

  /// Where it started, and where the topic ended then: the history is [start_offset, live_offset).
  /// Both are 0 with a wildcard, and for a durable subscriber that began as a standby.
  std::uint64_t start_offset() const;
  std::uint64_t live_offset() const;

  bool is_open() const;

  /// Whether it is served, as last heard. Only a durable subscriber ever stands by.
  Role role() const;

  /// With `manual_gap_ack`, says that the topic's latest gap has been dealt with.
  void ack(const Gap& gap);

  /// Once this returns, the handler is not running and never will, unless it is the caller.
  /// A durable subscription waits until its acknowledgements are committed, and returns whether
  /// they were in time. If `next` was called just once, by this thread, and no exception is under
  /// way or being handled, this acknowledges that message. The destructor never does.
  bool close();

 private:
  friend class Client;
  explicit Subscription(std::shared_ptr<client::SubscriptionState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<client::SubscriptionState> state_;
};

}  // namespace tanist
