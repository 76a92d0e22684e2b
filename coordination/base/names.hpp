#pragma once

#include <string_view>

#include "coordination/base/result.hpp"

namespace tanist {

constexpr std::size_t max_name_bytes = 255;

/// Names are 1 to 255 bytes of printable UTF-8, so they are safe wherever they are shown.
Result<> check_publisher_name(std::string_view name);

/// As a publisher's name, and without the wildcard characters `+` and `#`.
Result<> check_topic_name(std::string_view name);

}  // namespace tanist
