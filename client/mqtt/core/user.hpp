#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordination/base/result.hpp"
#include "coordination/base/time.hpp"

namespace tanist::mqtt {

/// A publisher's place among the owner and the standbys of a topic.
struct Rank {
  std::int32_t strength = 0;
  Duration deadline{};  // 0 is none.

  bool operator==(const Rank&) const = default;
};

struct PublishRule {
  std::string topics;                          // A pattern.
  std::optional<Rank> rank{};                  // For a client that asks for none.
  std::optional<std::int32_t> max_strength{};  // That a client may ask for; by default, `rank`'s.

  bool operator==(const PublishRule&) const = default;
};

/// What one user may do. What is not listed is forbidden.
struct User {
  std::string name;  // Empty on a gateway without a users file.
  std::vector<PublishRule> publish;
  std::vector<std::string> subscribe;
  std::vector<std::string> share;  // Filters of shared subscriptions.

  /// Everybody on a gateway without a users file.
  static User anonymous() { return {"", {{"#", std::nullopt, INT32_MAX}}, {"#"}, {"#"}}; }
  bool operator==(const User&) const = default;
};

struct Credentials {
  std::optional<std::string> name;
  std::optional<std::string> password;
  std::optional<std::string> certified_name;
  std::string peer;  // `HOST:PORT`.
};

/// Says who a client is. Loop thread only.
class Authenticator {
 public:
  /// `Errc::forbidden` for credentials that are missing or wrong, and `Errc::busy` while too many
  /// wait to be checked.
  using Verdict = Result<std::shared_ptr<const User>>;

  virtual ~Authenticator() = default;

  /// Calls `done` once on the loop, which may be inside this call.
  virtual void authenticate(Credentials credentials, std::function<void(Verdict)> done) = 0;

  /// False once the file has dropped that user, or changed its password or its permissions.
  virtual bool is_current(const std::shared_ptr<const User>& user) const = 0;
};

}  // namespace tanist::mqtt
