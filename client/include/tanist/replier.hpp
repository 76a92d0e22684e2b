#pragma once

#include <functional>

#include <tanist/message.hpp>
#include <tanist/ownership.hpp>

namespace tanist {

namespace client {
class ReplierState;
class RequestState;
}  // namespace client

/// The settings of one `Client::request`.
struct RequestOptions {
  /// The headers that the replier gets with the payload.
  Headers headers{};

  /// How long to wait for the reply. By default it is `ClientOptions::timeout`.
  std::optional<std::chrono::milliseconds> timeout{};
};

/// A request that is under way. `Client::request_async` begins one. One thread at a time may call
/// it.
class PendingRequest {
 public:
  /// Takes the request over from another object, which can then only be assigned to or destroyed.
  PendingRequest(PendingRequest&&) noexcept = default;

  /// Gives up this object's request, and takes over the other's.
  PendingRequest& operator=(PendingRequest&& other) noexcept;

  /// Gives the request up, without waiting. The replier may still handle it.
  ~PendingRequest();

  /// Waits for the reply, until the request's timeout has passed since it was begun. Throws what
  /// `Client::request` would have.
  Message wait();

 private:
  friend class Client;
  explicit PendingRequest(std::shared_ptr<client::RequestState> state) : state_(std::move(state)) {}

  std::shared_ptr<client::RequestState> state_;
};

/// What a replier's handler returns. A string converts to it.
struct Reply {
  /// Makes a reply from a payload and, optionally, headers.
  Reply(std::string bytes, Headers fields = {})
      : payload(std::move(bytes)), headers(std::move(fields)) {}

  /// Makes a reply from a copy of `bytes`.
  Reply(std::string_view bytes) : payload(bytes) {}

  /// Makes a reply from a copy of `text`, up to its null character.
  Reply(const char* text) : payload(text) {}

  std::string payload;  ///< The bytes that the sender of the request gets.
  Headers headers;      ///< The headers that come with them.
};

/// The settings of a `Replier`. Repliers rank as publishers do.
struct ReplierOptions {
  /// A label for senders and operators. By default it is the client's name.
  std::string name{};

  /// The strongest live replier gets every request, and the others stand by. Among equals, the
  /// earliest gets them.
  std::int32_t strength = 0;

  /// A standby takes over once this process has been silent for so long: 100 ms to 30 s.
  std::chrono::milliseconds lease{1000};

  /// Called with the first role, and whenever the role or the owner changes.
  std::function<void(const RoleChange&)> on_role{};
};

/// Answers a topic's requests, one at a time, on a thread of its own. `Client::replier` opens one.
/// Any thread may call it.
class Replier {
 public:
  /// Takes the claim over from another object, which can then only be closed, assigned to or
  /// destroyed.
  Replier(Replier&&) noexcept = default;

  /// Closes this object's claim, and takes over the other's.
  Replier& operator=(Replier&& other) noexcept;

  /// Calls `close()`.
  ~Replier();

  /// Returns whether it gets the requests or stands by, as last heard from the cluster.
  Role role() const;

  /// Changes the claim's strength, and returns once that is committed. The claim keeps its
  /// seniority.
  void set_strength(std::int32_t strength);

  /// Finishes the request in hand, and leaves the others to a standby. Returns whether the cluster
  /// confirmed that in time.
  bool close();

 private:
  friend class Client;
  explicit Replier(std::shared_ptr<client::ReplierState> state) : state_(std::move(state)) {}

  std::shared_ptr<client::ReplierState> state_;
};

}  // namespace tanist
