#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "coordination/base/result.hpp"

// JSON that people write. Errors are `Errc::invalid`, and never repeat a value, since the file may
// hold a secret.
namespace tanist {

using UserJson = nlohmann::json;

/// Reads an object. It may have comments, but no key twice.
Result<UserJson> parse_user_json(std::string_view text);

/// Names the first key of `object` that is not `known`, and the known one that is nearest to it.
Result<> check_keys(const UserJson& object, const std::vector<std::string>& known);

/// `wanted` reads as "a number".
Error wrong_type(std::string_view key, std::string_view wanted, const UserJson& value);

/// A member that must be there, and be a string.
Result<std::string> string_at(const UserJson& object, const std::string& key);

/// A member that may be missing.
Result<std::optional<std::int32_t>> int32_at(const UserJson& object, const std::string& key);

/// Calls `read` with each item of a list, which may be missing.
Result<> for_each_at(const UserJson& object, const std::string& key,
                     const std::function<Result<>(const UserJson&)>& read);

/// `item` must be a topic or a pattern.
Result<> add_pattern(std::vector<std::string>& patterns, const UserJson& item);

}  // namespace tanist
