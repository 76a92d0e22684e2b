#include "client/mqtt/access/passwords.hpp"

#include <sodium.h>

#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt {
namespace {

constexpr std::size_t hash_memory_bytes = 19_MiB;
constexpr unsigned hash_passes = 2;

/// For hashes from other tools. Each check takes that memory, and the other logins wait for it.
constexpr std::size_t max_hash_memory_bytes = 256_MiB;
constexpr unsigned max_hash_passes = 10;

void start_sodium() { CHECK(sodium_init() >= 0); }

/// Reads `NAME=NUMBER`.
bool is_cost_within(std::string_view cost, std::uint64_t most) {
  const auto number = parse_count(cost.substr(cost.find('=') + 1));
  return number && *number <= most;
}

}  // namespace

Result<std::string> hash_password(std::string_view password) {
  start_sodium();
  std::array<char, crypto_pwhash_argon2id_STRBYTES> hash{};
  if (crypto_pwhash_argon2id_str(hash.data(), password.data(), password.size(), hash_passes,
                                 hash_memory_bytes) != 0) {
    return fail(Errc::io, "there is not enough memory to hash the password");
  }
  return std::string(hash.data());
}

Result<> check_password_hash(const std::string& hash) {
  start_sodium();
  if (!is_printable(hash) ||
      crypto_pwhash_argon2id_str_needs_rehash(hash.c_str(), hash_passes, hash_memory_bytes) < 0) {
    return fail(Errc::invalid,
                "it must be an Argon2id hash, as 'tanist mqtt add-user' makes, and never the "
                "password itself");
  }
  const std::vector<std::string> costs = split(split(hash, '$').at(3), ',');
  if (is_cost_within(costs.at(0), max_hash_memory_bytes / 1_KiB) &&
      is_cost_within(costs.at(1), max_hash_passes)) {
    return {};
  }
  return fail(Errc::invalid, "a hash may take at most {} and {} passes",
              format_size(max_hash_memory_bytes), max_hash_passes);
}

bool verify_password(const std::string& hash, std::string_view password) {
  start_sodium();
  return crypto_pwhash_argon2id_str_verify(hash.c_str(), password.data(), password.size()) == 0;
}

std::string decoy_password_hash() {
  // A salt of 16 zero bytes and a hash of 32, in base64.
  return fmt::format("$argon2id$v=19$m={},t={},p=1${:A<22}${:A<43}", hash_memory_bytes / 1_KiB,
                     hash_passes, "", "");
}

Fingerprint fingerprint_of(std::string_view text) {
  static const auto key = [] {
    start_sodium();
    std::array<unsigned char, crypto_generichash_KEYBYTES> bytes{};
    crypto_generichash_keygen(bytes.data());
    return bytes;
  }();
  Fingerprint fingerprint{};
  crypto_generichash(fingerprint.data(), fingerprint.size(),
                     reinterpret_cast<const unsigned char*>(text.data()), text.size(), key.data(),
                     key.size());
  return fingerprint;
}

}  // namespace tanist::mqtt
