#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <tanist/message.hpp>
#include <tanist/ownership.hpp>

namespace tanist {

namespace client {
class PublisherState;
}

/// No cluster can be set to take a larger payload. The default limit is 16 MiB.
constexpr std::size_t payload_ceiling_bytes = std::size_t{64} << 20U;

/// The fate of a published message.
enum class Status {
  committed,  ///< It is synced to the disks of a majority of the brokers.
  standby,    ///< It was not stored, because this publisher does not own the topic.
  rejected,   ///< It was not stored, for the cause in the receipt.
  unknown,    ///< Time ran out. It is stored at most once.
  sent,  ///< Only with `Ack::none` or `relay`: it is on its way, and nothing is known against it.
  dropped,  ///< Only with `Ack::none` or `relay`: it never left this process.
};

/// Says what became of one published message.
struct Receipt {
  Status status = Status::unknown;        ///< The message's fate.
  std::optional<std::uint64_t> offset{};  ///< Its position in the topic, if it is committed.
  std::string cause{};                    ///< Why it is not committed, unless `status` says all.
};

/// Returns the enumerator's name, such as "committed".
const char* to_string(Status status);

/// Whether a publisher waits for the cluster.
enum class Ack {
  committed,  ///< Each message has a definite fate, and publishing waits when it is too far ahead.
  none,  ///< Fire and forget: when publishing is too far ahead, the oldest messages are dropped.
};

/// Says that a gapless publisher took over, and no longer had the messages between two marks.
struct Shortfall {
  std::optional<std::uint64_t> after{};  ///< The topic's last mark, if it had one.
  std::uint64_t before = 0;              ///< Marks from here on are not part of this gap.
};

/// The settings of a `Publisher`.
struct PublisherOptions {
  /// A label for subscribers and operators. By default it is the client's name.
  std::string name{};

  /// The strongest live publisher owns the topic. Among equals, the earliest does.
  std::int32_t strength = 0;

  /// Lets every publisher of the topic through, provided that all of them ask for it.
  bool shared = false;

  /// A standby takes over once this process has been silent for so long: 100 ms to 30 s.
  std::chrono::milliseconds lease{1000};

  /// A standby also takes over while this owner has published nothing for so long: 10 ms to 24 h.
  std::optional<std::chrono::milliseconds> deadline{};

  /// Makes a takeover leave no gap. Every message must then have a `MessageOptions::mark`, and the
  /// publisher keeps its latest messages. On taking over, it first sends those that the topic
  /// lacks, although their receipts said `standby`. It cannot be combined with `Ack::none`.
  bool gapless = false;

  /// How many bytes of its latest messages a gapless publisher keeps.
  std::size_t replay_bytes = std::size_t{32} << 20U;

  /// Whether opening and publishing wait for the cluster.
  Ack ack = Ack::committed;

  /// With `Ack::none`, how long closing waits for messages that have yet to leave.
  std::chrono::milliseconds linger{2000};

  /// A message that has no answer after this long ends as `unknown`.
  std::chrono::milliseconds timeout{30'000};

  /// While more bytes than this have no answer, publishing waits or, with `Ack::none`, drops the
  /// oldest messages.
  std::size_t max_unanswered_bytes = std::size_t{32} << 20U;

  /// Called with the first role, and whenever the role or the owner changes.
  std::function<void(const RoleChange&)> on_role{};

  /// Called when a gapless takeover has left a gap, because `replay_bytes` was too small or because
  /// messages that it sent again were not committed. Without this callback,
  /// `ClientOptions::on_error` gets an error instead.
  std::function<void(const Shortfall&)> on_shortfall{};

  /// Makes the topic relayed: the owner's messages are passed on at once, and never stored. A
  /// receipt then says `sent`, `standby` or `rejected`, or `dropped` if the message could not leave
  /// within the lease. All publishers of the topic must ask for it, and none can be gapless.
  bool relay = false;

  /// Called once, when the claim is granted or refused, but not if no leader answers.
  /// `Publisher::wait_until_open` then returns or throws at once, so an event loop can open a
  /// publisher without blocking.
  std::function<void()> on_open{};
};

/// A claim on a topic, and the means to publish on it. `Client::publisher` opens one. Any thread
/// may call it.
class Publisher {
 public:
  /// Takes the claim over from another object, which can then only be closed, assigned to or
  /// destroyed.
  Publisher(Publisher&&) noexcept = default;

  /// Closes this object's claim, and takes over the other's.
  Publisher& operator=(Publisher&& other) noexcept;

  /// Calls `close()`.
  ~Publisher();

  /// After `Client::publisher_async`, waits until the claim is committed, for at most
  /// `ClientOptions::timeout` from that call. Throws what `Client::publisher` would have, and the
  /// publisher is then closed.
  void wait_until_open();

  /// Publishes one message, and waits for its fate. With `Ack::none` it returns `sent` at once, and
  /// `unstored()` counts the messages that were not stored after all.
  Receipt publish(std::string_view payload, const MessageOptions& options = {});

  /// Copies the payload and returns, unless the publisher is so far ahead that it must wait.
  /// `on_receipt` gets the message's fate later, and receipts come in the order of publishing.
  ///
  /// A publisher that is closed, or has failed for good, rejects the message inside this call. So a
  /// receipt callback that publishes must stop at a rejection.
  void publish_async(std::string_view payload, std::function<void(Receipt)> on_receipt = {});

  /// Publishes as the other overload does, with the headers, key flag or mark in `options`.
  void publish_async(std::string_view payload, const MessageOptions& options,
                     std::function<void(Receipt)> on_receipt = {});

  /// Waits until a message could be published without waiting, and returns whether that came in
  /// time. With a timeout of zero, it lets an event loop publish without blocking.
  bool wait_for_room(std::chrono::milliseconds timeout);

  /// Waits until every message published so far has its fate, and its callback has run.
  void flush();

  /// Returns whether it owns the topic or stands by, as last heard from the cluster.
  Role role() const;

  /// Changes the claim's strength, and returns once that is committed. The claim keeps its
  /// seniority.
  void set_strength(std::int32_t strength);

  /// Returns how many messages have ended as `dropped`, `rejected` or `standby`. A gapless takeover
  /// may have stored some of the last kind since.
  std::uint64_t unstored() const;

  /// Flushes, and then gives up the claim. Returns whether the cluster confirmed that in time; if
  /// it did not, the claim ends by itself. Later messages are rejected.
  bool close();

 private:
  friend class Client;
  friend struct client::Internals;
  explicit Publisher(std::shared_ptr<client::PublisherState> state) : state_(std::move(state)) {}

  std::shared_ptr<client::PublisherState> state_;
};

}  // namespace tanist
