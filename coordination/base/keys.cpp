#include "coordination/base/keys.hpp"

#include <sodium.h>

#include <algorithm>
#include <cstring>

namespace tanist {
namespace {

constexpr int base64 = sodium_base64_VARIANT_ORIGINAL;

/// Beyond it all are forgotten, which costs each endpoint one handshake more.
constexpr std::size_t max_remembered_endpoints = 64;

std::string to_base64(const KeyBytes& bytes) {
  std::array<char, sodium_base64_ENCODED_LEN(sizeof(KeyBytes), base64)> text{};
  return sodium_bin2base64(text.data(), text.size(), bytes.data(), bytes.size(), base64);
}

Result<KeyBytes> from_base64(std::string_view text) {
  KeyBytes bytes{};
  std::size_t size = 0;
  if (sodium_base642bin(bytes.data(), bytes.size(), text.data(), text.size(), " \t\r\n", &size,
                        nullptr, base64) == 0 &&
      size == bytes.size()) {
    return bytes;
  }
  return fail(Errc::invalid, "it is not a key, which is 44 characters of base64");
}

KeyBytes random_bytes() {
  CHECK(sodium_init() >= 0);
  KeyBytes bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  return bytes;
}

}  // namespace

Result<PublicKey> PublicKey::parse(std::string_view text) {
  const Result<KeyBytes> bytes = from_base64(text);
  TRY(bytes);
  return PublicKey{*bytes};
}

std::string PublicKey::text() const { return to_base64(bytes); }

SecretKey::SecretKey(const KeyBytes& bytes) : bytes_(bytes) {
  CHECK(sodium_init() >= 0);
  CHECK(crypto_scalarmult_base(public_.bytes.data(), bytes_.data()) == 0);
}

SecretKey SecretKey::generate() { return SecretKey(random_bytes()); }

Result<SecretKey> SecretKey::parse(std::string_view text) {
  const Result<KeyBytes> bytes = from_base64(text);
  TRY(bytes);
  return SecretKey(*bytes);
}

std::string SecretKey::reveal() const { return to_base64(bytes_); }

std::uint64_t SecretKey::mix(const PublicKey& other, std::uint64_t number) const {
  const std::string input = fmt::format("tanist mix {} {}", other.text(), number);
  std::array<unsigned char, crypto_generichash_BYTES_MIN> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(input.data()),
                     input.size(), bytes_.data(), bytes_.size());
  std::uint64_t mixed = 0;
  std::memcpy(&mixed, hash.data(), sizeof mixed);
  return mixed;
}

TrustedKeys::TrustedKeys(std::vector<PublicKey> keys, Reread reread)
    : reread_(std::move(reread)), keys_(std::move(keys)) {
  CHECK(!keys_.empty());
}

std::vector<PublicKey> TrustedKeys::all() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

bool TrustedKeys::contains(const PublicKey& key) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(keys_, key) > 0;
}

std::optional<PublicKey> TrustedKeys::next(const std::string& endpoint,
                                           std::span<const PublicKey> failed) {
  const std::lock_guard lock(mutex_);
  // A failure may call for a new key, and one of two keys may have been withdrawn. Otherwise a
  // failover does not wait for a file system.
  if (reread_ && (!failed.empty() || keys_.size() > 1)) keys_ = reread_().value_or(keys_);
  if (!failed.empty()) {
    if (last_failed_.size() >= max_remembered_endpoints) last_failed_.clear();
    last_failed_[endpoint] = failed.back();
  }
  const auto last_failed = last_failed_.find(endpoint);
  std::optional<PublicKey> choice;
  for (const PublicKey& key : keys_) {
    if (std::ranges::count(failed, key) > 0) continue;
    choice = key;
    if (last_failed == last_failed_.end() || last_failed->second != key) break;
  }
  return choice;
}

std::string unguessable_text() { return to_base64(random_bytes()); }

}  // namespace tanist
