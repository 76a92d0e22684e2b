#pragma once

#include <functional>

#include <tanist/message.hpp>
#include <tanist/ownership.hpp>

namespace tanist {

namespace client {
class ReplierState;
}

struct RequestOptions {
  Headers headers{};

  /// By default, the client's.
  std::optional<std::chrono::milliseconds> timeout{};
};

/// What a replier's handler returns. A string will do.
struct Reply {
  Reply(std::string bytes, Headers fields = {})
      : payload(std::move(bytes)), headers(std::move(fields)) {}
  Reply(std::string_view bytes) : payload(bytes) {}
  Reply(const char* text) : payload(text) {}

  std::string payload;
  Headers headers;
};

/// As for a publisher: the strongest live replier gets every request, and the others stand by.
struct ReplierOptions {
  std::string name{};
  std::int32_t strength = 0;
  std::chrono::milliseconds lease{1000};
  std::function<void(const RoleChange&)> on_role{};
};

/// Answers a topic's requests, one at a time, on a thread of its own. Any thread may call it.
class Replier {
 public:
  Replier(Replier&&) noexcept = default;
  Replier& operator=(Replier&& other) noexcept;
  ~Replier();

  /// As last heard from the cluster.
  Role role() const;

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
