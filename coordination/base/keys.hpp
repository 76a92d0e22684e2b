#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "coordination/base/result.hpp"

// Curve25519 keys, as ZeroMQ's CURVE uses them. As text they are 44 characters of base64.
namespace tanist {

using KeyBytes = std::array<unsigned char, 32>;

struct PublicKey {
  KeyBytes bytes{};

  /// The error does not repeat `text`, which may be a secret in the wrong place.
  static Result<PublicKey> parse(std::string_view text);
  std::string text() const;
  auto operator<=>(const PublicKey&) const = default;
};

class SecretKey {
 public:
  static SecretKey generate();
  static Result<SecretKey> parse(std::string_view text);

  const KeyBytes& bytes() const { return bytes_; }
  const PublicKey& public_key() const { return public_; }

  /// For its own file only.
  std::string reveal() const;

  /// A number that depends on both arguments, and that only a holder of this key can predict.
  std::uint64_t mix(const PublicKey& other, std::uint64_t number) const;

 private:
  explicit SecretKey(const KeyBytes& bytes);

  KeyBytes bytes_;
  PublicKey public_;
};

/// The cluster keys that a broker may prove itself with: one, or two while the key is replaced.
/// A CURVE server has one key and does not say which, so a dialer has to try them. Any thread.
class TrustedKeys {
 public:
  /// Gives the keys that are to be trusted now, or nothing if it cannot tell.
  using Reread = std::function<std::optional<std::vector<PublicKey>>()>;

  explicit TrustedKeys(std::vector<PublicKey> keys, Reread reread = {});

  std::vector<PublicKey> all() const;
  bool contains(const PublicKey& key) const;

  /// The key to try next on a connection that has `failed` with others, in that order. It remembers
  /// the last of those, so that later connections to `endpoint` begin with the right one.
  std::optional<PublicKey> next(const std::string& endpoint, std::span<const PublicKey> failed);

 private:
  const Reread reread_;
  mutable std::mutex mutex_;
  std::vector<PublicKey> keys_;
  std::map<std::string, PublicKey> last_failed_;  // By endpoint.
};

/// How far a broker has come in replacing the cluster's key. Each step works beside the one before
/// it and the one after it. See docs/security.md.
struct Rotation {
  enum class Step { trust_new, serve_new, retire_old };

  Step step;
  std::string old_login;  // For ZooKeeper, as USER:PASSWORD. The two users differ.
  std::string new_login;
};

/// All that a client or a broker needs in order to dial a cluster that has keys.
struct Credentials {
  SecretKey key;
  PublicKey cluster;                 // The one that is dialed. For a broker, its own.
  std::string zookeeper_password{};  // Only brokers have it, until they have a `rotation`.
  std::optional<Rotation> rotation{};
  std::optional<SecretKey> first_key{};   // The cluster's first, if that is not `key`.
  std::shared_ptr<TrustedKeys> trusted =  // Copies share it, and so what it has learnt.
      std::make_shared<TrustedKeys>(std::vector{cluster});

  bool is_cluster_key() const { return key.public_key() == cluster; }

  /// Claims in the log are kept under session ids that come from it, so it never changes.
  const SecretKey& session_key() const { return first_key ? *first_key : key; }
};

/// A password of a key that was never replaced, as a login.
inline std::string first_zookeeper_login(const std::string& password) {
  return "tanist:" + password;
}

/// 32 bytes from the operating system, as base64.
std::string unguessable_text();

}  // namespace tanist
