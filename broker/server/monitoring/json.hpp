#pragma once

#include <nlohmann/json.hpp>

namespace tanist::monitoring {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 are replaced, where the default is to throw.
inline std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// An empty name is nobody, and an empty address is none.
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace tanist::monitoring
