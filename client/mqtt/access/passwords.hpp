#pragma once

#include <array>
#include <string>
#include <string_view>

#include "coordination/base/result.hpp"

namespace tanist::mqtt {

constexpr std::size_t max_password_bytes = 1024;

/// Argon2id with a new salt, in the usual form: `$argon2id$v=19$m=19456,t=2,p=1$SALT$HASH`.
Result<std::string> hash_password(std::string_view password);

/// Whether it has that form, and a cost that a gateway can bear.
Result<> check_password_hash(const std::string& hash);

/// It takes tens of milliseconds. Any thread.
bool verify_password(const std::string& hash, std::string_view password);

/// As costly as those of `hash_password`, and no known password has it.
std::string decoy_password_hash();

/// A fast hash under a key that never leaves this process. Nobody outside can predict it, so the
/// time that comparing two of them takes gives nothing away.
using Fingerprint = std::array<unsigned char, 32>;
Fingerprint fingerprint_of(std::string_view text);

}  // namespace tanist::mqtt
