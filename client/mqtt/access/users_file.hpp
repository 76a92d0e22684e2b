#pragma once

#include <map>

#include "client/mqtt/core/user.hpp"

namespace tanist::mqtt {

struct Account {
  User user;
  std::optional<std::string> password_hash;  // Without it, the user needs a certificate.
};

using Accounts = std::map<std::string, Account>;  // By name.

/// Reads the text of a users file: see docs/mqtt-operations.md.
Result<Accounts> parse_users(std::string_view text);

}  // namespace tanist::mqtt
