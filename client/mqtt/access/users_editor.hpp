#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "coordination/base/result.hpp"

namespace tanist::mqtt {

/// A list that is empty leaves the user's as it is.
struct UserChange {
  std::string name;
  std::optional<std::string> password_hash;  // Without it, the user needs a certificate.
  std::vector<std::string> publish;
  std::optional<std::int32_t> strength;  // For each of `publish`.
  std::vector<std::string> subscribe;
  std::vector<std::string> share;
};

/// Adds or changes one user, and says whether that is a new one. It replaces the file in one step,
/// or makes it. It refuses a file with comments, which would be lost.
Result<bool> save_user(const std::string& path, const UserChange& change);

}  // namespace tanist::mqtt
