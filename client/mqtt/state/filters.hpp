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

/// The gateways' own topics, which no client may read or write.
inline bool is_internal(std::string_view name) { return matches("$mqtt/#", name); }

}  // namespace tanist::mqtt
