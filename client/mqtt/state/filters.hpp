#pragma once

#include <string_view>

#include "coordination/base/names.hpp"

namespace tanist::mqtt {

constexpr std::string_view share_prefix = "$share/";

inline bool is_shared(std::string_view filter) { return filter.starts_with(share_prefix); }

/// The `NAME` of `$share/NAME/PATTERN`.
inline std::string_view share_name_of(std::string_view filter) {
  filter.remove_prefix(share_prefix.size());
  return filter.substr(0, filter.find('/'));
}

/// The topics that a filter stands for, shared or not.
inline std::string_view pattern_of(std::string_view filter) {
  if (!is_shared(filter)) return filter;
  const std::size_t slash = filter.find('/', share_prefix.size());
  return slash == std::string_view::npos ? "" : filter.substr(slash + 1);
}

/// Whether MQTT keeps a topic from a pattern that matches it in Tanist.
inline bool is_hidden_from(std::string_view pattern, std::string_view topic) {
  return topic.starts_with('$') && !pattern.starts_with('$');
}

/// Whether some topic matches both, and neither is shared.
inline bool overlap(std::string_view one, std::string_view other) {
  if (is_shared(one) || is_shared(other)) return false;
  for (;;) {
    const std::string_view left = one.substr(0, one.find('/'));
    const std::string_view right = other.substr(0, other.find('/'));
    if (left == "#" || right == "#") return true;
    if (left != right && left != "+" && right != "+") return false;
    one.remove_prefix(left.size());
    other.remove_prefix(right.size());
    if (one.empty() || other.empty()) return one == other || one == "/#" || other == "/#";
    one.remove_prefix(1);
    other.remove_prefix(1);
  }
}

/// The gateways' own topics, which no client may read or write.
inline bool is_internal(std::string_view name) { return matches("$mqtt/#", name); }

}  // namespace tanist::mqtt
