#pragma once

#include <charconv>

#include "client/mqtt/state/filters.hpp"
#include "coordination/base/ids.hpp"

namespace tanist::mqtt {

/// A shared subscription, from its first session's SUBSCRIBE until it has no session. One that is
/// made again is another group, so it gets nothing of the old one, and cannot be deleted for it.
struct Share {
  std::string filter;
  Index since;

  /// Leaves room in a group's name for the `@` and the number.
  static constexpr std::size_t max_filter_bytes = max_name_bytes - 21;

  std::string group_name() const { return fmt::format("{}@{}", filter, since); }

  /// Nothing for a group that is not a shared subscription's.
  static std::optional<Share> of_group(std::string_view name) {
    const std::size_t at = name.rfind('@');
    std::uint64_t since = 0;
    if (!is_shared(name) || at == std::string_view::npos ||
        std::from_chars(name.begin() + at + 1, name.end(), since).ptr != name.end())
      return std::nullopt;
    return Share{std::string(name.substr(0, at)), Index{since}};
  }

  auto operator<=>(const Share&) const = default;
};

}  // namespace tanist::mqtt
