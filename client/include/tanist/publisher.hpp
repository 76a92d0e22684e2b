#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tanist {

namespace client {
class PublisherState;
}

/// No cluster can be set to take a larger payload. The default limit is 16 MiB.
constexpr std::size_t payload_ceiling_bytes = std::size_t{64} << 20U;

enum class Status {
  committed,  // Synced to the disks of a majority of the brokers.
  standby,    // Another publisher owns the topic. Not stored.
  rejected,   // Not stored; the receipt has the cause.
  unknown,    // Time ran out. Stored at most once.
};

struct Receipt {
  Status status = Status::unknown;
  std::optional<std::uint64_t> offset{};  // Only if committed.
  std::string cause{};                    // Only if rejected or unknown.
};

enum class Role { owner, standby };

struct RoleChange {
  Role role = Role::standby;
  std::string owner{};  // The owner's name. Empty if there is none, or the topic is shared.
};

const char* to_string(Status status);
const char* to_string(Role role);

struct PublisherOptions {
  /// A label for subscribers and operators. By default, the host's name and the process id.
  std::string name{};

  /// The strongest live publisher owns the topic. Among equals, the earliest does.
  std::int32_t strength = 0;

  /// Lets every publisher through, provided that all of them ask for it.
  bool shared = false;

  /// A standby takes over once this process has been silent for so long: 100 ms to 30 s.
  std::chrono::milliseconds lease{1000};

  /// A message that has no answer after this long ends as `unknown`.
  std::chrono::milliseconds timeout{30'000};

  /// Publishing waits while this much has no answer.
  std::size_t max_unanswered_bytes = std::size_t{32} << 20U;

  /// Called with the first role, and whenever the role or the owner changes.
  std::function<void(const RoleChange&)> on_role{};
};

/// A claim on a topic, and the means to publish on it. Any thread may call it.
class Publisher {
 public:
  Publisher(Publisher&&) noexcept = default;
  Publisher& operator=(Publisher&& other) noexcept;
  ~Publisher();

  /// Waits for the message's fate.
  Receipt publish(std::string_view payload);

  /// Copies the payload and returns, unless the publisher is so far ahead that it must wait.
  /// Receipts come in the order of publishing. A publisher that is closed, or has failed for good,
  /// rejects inside this call: a callback that publishes must stop at a rejection.
  void publish_async(std::string_view payload, std::function<void(Receipt)> on_receipt = {});

  /// Waits until every message published so far has its fate, and its callback has run.
  void flush();

  /// As last heard from the cluster.
  Role role() const;

  /// Flushes, then gives up the claim. Returns whether the cluster confirmed that in time; if not,
  /// the claim ends by itself. Later messages are rejected.
  bool close();

 private:
  friend class Client;
  explicit Publisher(std::shared_ptr<client::PublisherState> state) : state_(std::move(state)) {}

  std::shared_ptr<client::PublisherState> state_;
};

}  // namespace tanist
