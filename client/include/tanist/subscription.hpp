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

/// Starts a subscription at the next message to be committed.
struct New {};

/// Starts a subscription at the oldest message that the topic keeps.
struct Oldest {};

/// Starts a subscription with the topic's latest messages.
struct Last {
  std::uint64_t count = 1;  ///< How many of them to deliver, at most.
};

/// Starts a subscription at an offset. One that is yet to come is waited for.
struct From {
  std::uint64_t offset = 0;  ///< The offset of the first message to deliver.
};

/// Starts a subscription at the last key message or, if the topic keeps none, as `New` does.
struct LastKey {};

/// Starts a subscription at the first message that is committed at a time or later. A time that is
/// yet to come is waited for, except by a durable subscription, for which it means `New`.
struct Since {
  std::chrono::system_clock::time_point time{};  ///< `parse_time` makes one from a text.
};

/// Where a subscription starts. From there it joins the live stream with no gap and no repeat.
using Start = std::variant<New, Oldest, Last, From, LastKey, Since>;

/// Reads from the leader.
struct ViaLeader {};

/// Reads from the broker that has the fewest subscriptions.
struct ViaAny {};

/// Reads from one broker while that can serve, and meanwhile as `ViaAny` does.
struct ViaBroker {
  std::uint32_t id = 0;  ///< The broker's id. It may be a follower, a learner or the leader.
};

/// Which broker serves a subscription. All of them give the same messages, offsets and gaps.
using ReadFrom = std::variant<ViaLeader, ViaAny, ViaBroker>;

/// What happens to a subscriber that falls behind.
enum class Slow {
  /// It gets everything, later. It has a gap only if retention overtakes it.
  lossless,

  /// It gets the newest message of each topic, and a gap for the rest.
  latest,

  /// Beyond `SubscribeOptions::max_lag`, or at any gap, it is told of the gap and ends with
  /// `Exception::Kind::lagging`. A durable subscription stays before the gap until it is read with
  /// another policy.
  fail,
};

/// What a subscription shares with the client's other work.
enum class Isolation {
  none,        ///< It shares the connection, and the thread on which handlers take turns.
  thread,      ///< It has a thread of its own, and shares only the connection.
  connection,  ///< It has a thread and a connection of its own.
};

/// Why a subscriber has missed some messages.
enum class GapCause {
  unknown,    ///< The leader runs Tanist 0.1, which does not say.
  retention,  ///< The topic no longer keeps them.
  deletion,   ///< The topic was deleted.
  damage,     ///< Every broker's copy is damaged.
  slow,       ///< The subscriber was behind, and chose `Slow::latest` or `Slow::fail`.
  relay,      ///< The topic is relayed, and they passed while the subscriber was behind or away.
};

/// Returns the enumerator's name, such as "retention".
const char* to_string(GapCause cause);

/// The offsets [from, to), which the subscriber will not get.
struct Gap {
  std::string topic{};                 ///< The topic's name.
  std::uint64_t from = 0;              ///< The first offset that is missed.
  std::uint64_t to = 0;                ///< The offset after the last that is missed.
  GapCause cause = GapCause::unknown;  ///< Why they are missed.
};

/// The cluster has gone back in time, to a backup or a survivor, and the subscriber had read on
/// beyond that point. The messages that it had from offset `to` on are no longer in the topic, and
/// it goes on with those that have their offsets now.
///
/// A durable subscriber also gets this if it was out of touch while `Client::seek_durable` moved
/// its subscription back. Then the same messages come again.
struct Rewind {
  std::string topic{};     ///< The topic's name.
  std::uint64_t from = 0;  ///< The offset that would have come next.
  std::uint64_t to = 0;    ///< The offset that comes next.
};

/// The largest value of `SubscribeOptions::history`.
constexpr std::size_t max_history = 100'000;

/// The settings of a `Subscription`.
struct SubscribeOptions {
  /// Where the subscription starts. By default that is the next new message.
  Start start{};

  /// The size of a window. Each message comes with those before it, and none comes while the topic
  /// has fewer messages than this. A size above 1 goes with neither `durable` nor `Slow::latest`.
  std::size_t history = 1;

  /// How much may wait in the client for the application, from 1 KiB to 64 MiB. The rest waits in
  /// the brokers' log.
  std::size_t buffer_bytes = std::size_t{4} << 20U;

  /// What happens if the application falls behind.
  Slow slow = Slow::lossless;

  /// With `Slow::fail`, how many messages of one topic the application may fall behind. The history
  /// that it asked for at the start does not count.
  std::uint64_t max_lag = 10'000;

  /// Whether the subscription gets a thread or a connection of its own.
  Isolation isolation = Isolation::none;

  /// A name here makes the subscription durable: the cluster keeps its position, and `start` counts
  /// only the first time. Of the subscribers with the same name and topic, the earliest live one is
  /// served, and the others stand by.
  std::string durable{};

  /// Makes a durable position move past a message only at `Message::ack`. Several threads that pull
  /// from one subscription need this.
  ///
  /// Otherwise the position moves when the handler returns or, when pulling, at the same thread's
  /// next call. Leaving a loop does not move it, so call `Message::ack` for a last message that is
  /// finished; only `Subscription::close` after a single call of `next` does that by itself.
  ///
  /// Either way, a handler or an `on_gap` that throws ends a durable subscription.
  bool manual_ack = false;

  /// A standby takes a durable subscription over once this process has been silent for so long:
  /// 100 ms to 30 s.
  std::chrono::milliseconds lease{1000};

  /// Called with a durable subscriber's first role, and whenever its role or the subscriber that is
  /// served changes.
  std::function<void(const RoleChange&)> on_role{};

  /// Called with each range of offsets that the subscriber will not get. Without this callback, a
  /// line on stderr tells of the gap, except with `Slow::latest`.
  ///
  /// `on_gap`, `on_deleted` and `on_owner` are called in order with the messages. When the
  /// application pulls, they are called from inside `Subscription::next`.
  std::function<void(const Gap&)> on_gap{};

  /// Called when a topic is deleted. The subscription goes on at offset 0 of a new topic with the
  /// same name. Without this callback, a line on stderr tells of it, except with `Slow::latest`.
  std::function<void(const std::string& topic)> on_deleted{};

  /// Called when a topic changes hands.
  std::function<void(const OwnerChange&)> on_owner{};

  /// Wakes an event loop that pulls. Once `Subscription::next` has found nothing, this is called
  /// when it may find something again, or has an error to throw.
  std::function<void()> on_readable{};

  /// Makes a durable position wait at a gap for `Subscription::ack`, or for the acknowledgement of
  /// a later message. It is meant for an `on_gap` that only passes the gap on. Otherwise the
  /// position moves past a gap once `on_gap` has returned and the messages before it are
  /// acknowledged.
  bool manual_gap_ack = false;

  /// Called, in order with the messages, when the subscription is moved back. Without this
  /// callback, a line on stderr tells of it. With `Slow::fail` the subscription then ends, as at a
  /// gap.
  std::function<void(const Rewind&)> on_rewind{};

  /// Ends the subscription after the last message that is committed before this time. A time that
  /// is yet to come is waited for. It goes with neither `durable` nor `Slow::latest`.
  std::optional<std::chrono::system_clock::time_point> until{};

  /// Makes the durable subscription hold its messages: what it has not acknowledged is never
  /// trimmed, and publishers are rejected when that fills a topic's limit. The hold stays, with or
  /// without a subscriber, until `Client::release_durable`. It needs the key's `hold` permission.
  bool hold = false;

  /// Called once, in order with the messages, when the application has had all that was history
  /// when the subscription was first served, in every topic that matches.
  std::function<void()> on_caught_up{};

  /// Called after the last message before `until`. The subscription then closes.
  std::function<void()> on_end{};

  /// Which broker serves the subscription. With any but the default, it has a connection of its
  /// own, moves by itself if its broker dies or falls behind, and cannot be durable.
  ReadFrom read_from{};

  /// Called once, when the subscription has its position or is refused, but not if no broker
  /// answers. `Subscription::wait_until_open` then returns or throws at once.
  std::function<void()> on_open{};
};

/// A position in a topic, or in each topic that matches, which moves on through failovers.
/// `Client::subscribe` opens one. Any thread may call it.
class Subscription {
 public:
  /// Takes over from another object, which can then only be closed, assigned to or destroyed.
  Subscription(Subscription&&) noexcept = default;

  /// Closes this object's subscription, and takes over the other's.
  Subscription& operator=(Subscription&& other) noexcept;

  /// Closes the subscription as `close()` does, but never acknowledges a message that was pulled.
  ~Subscription();

  /// After `Client::subscribe_async`, waits until no later message can be missed, for at most
  /// `ClientOptions::timeout` from that call. Throws what `Client::subscribe` would have, and the
  /// subscription is then closed. `start_offset()` and `live_offset()` call it too.
  void wait_until_open();

  /// Waits for the next message. Returns nothing if the time runs out or the subscription is
  /// closed. Throws the error that ended a failed subscription, and `invalid` if it has a handler.
  std::optional<Message> next(std::chrono::milliseconds timeout);

  /// Waits as `next()` does, and returns the window that ends with the next message.
  std::optional<Window> next_window(std::chrono::milliseconds timeout);

  /// Waits as `next()` does, but returns nothing at once when the subscription has caught up. So a
  /// loop over it reads the history, and `next()` goes on with the live feed.
  std::optional<Message> next_until_caught_up(std::chrono::milliseconds timeout);

  /// Returns whether the subscription has come to where `SubscribeOptions::on_caught_up` is called.
  /// When the application pulls, that happens in the call after the history's last message.
  bool has_caught_up() const;

  /// Returns the offset at which the subscription started. It is 0 with a wildcard, and for a
  /// durable subscriber that began as a standby.
  std::uint64_t start_offset() const;

  /// Returns where the topic ended when the subscription started, so [start_offset, live_offset)
  /// was already history. With an `until` that is past, it is where that
  /// time falls. It is 0 in the same cases as `start_offset()`.
  std::uint64_t live_offset() const;

  /// Returns false once the subscription has been closed, has come to `until`, or has failed.
  bool is_open() const;

  /// Returns whether it is served, as last heard from the cluster. While open, only a durable
  /// subscriber ever stands by.
  Role role() const;

  /// With `SubscribeOptions::manual_gap_ack`, says that the topic's latest gap has been dealt with.
  void ack(const Gap& gap);

  /// Ends the subscription. Once this returns, the handler is not running and never will, unless it
  /// is the caller, or is itself waiting for the caller's callback to end. A durable subscription
  /// waits until its acknowledgements are committed, and returns whether they were in time.
  ///
  /// If `next()` was called just once, by this thread, and no exception is under way or being
  /// handled, this acknowledges that message. The destructor never does.
  bool close();

 private:
  friend class Client;
  friend struct client::Internals;
  explicit Subscription(std::shared_ptr<client::SubscriptionState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<client::SubscriptionState> state_;
};

}  // namespace tanist
