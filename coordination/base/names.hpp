#pragma once

#include <string_view>

#include "coordination/base/result.hpp"

namespace tanist {

constexpr std::size_t max_name_bytes = 255;

// The MQTT gateways' own topics, which a pattern that begins with a wildcard does not match. The
// journal would flood its readers, and a shared subscription to `#` would read its own dead
// letters.
constexpr std::string_view mqtt_journal_topic = "$mqtt/journal";
constexpr std::string_view mqtt_dead_letter_prefix = "$mqtt/dead/";

/// Names are 1 to 255 bytes of printable UTF-8, so they are safe wherever they are shown.
Result<> check_name(std::string_view kind, std::string_view name);

/// As any name, and without the wildcard characters `+` and `#`.
Result<> check_topic_name(std::string_view name);

/// As in MQTT: a level may be `+`, for any one, and the last may be `#`, for any number, even none.
Result<> check_pattern(std::string_view pattern);

/// What comes before the first wildcard's level, and so begins every topic that matches.
std::string_view literal_prefix(std::string_view pattern);
inline bool has_wildcard(std::string_view pattern) {
  return pattern.find_first_of("+#") != std::string_view::npos;
}
bool matches(std::string_view pattern, std::string_view topic);

/// Whether `pattern` matches every topic that `other` does. This is for permissions, so here any
/// wildcard stands for the gateways' own topics too.
bool covers(std::string_view pattern, std::string_view other);

}  // namespace tanist
