#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "coordination/base/result.hpp"
#include "coordination/base/time.hpp"

namespace tanist {

constexpr std::size_t operator""_KiB(unsigned long long count) { return count << 10U; }
constexpr std::size_t operator""_MiB(unsigned long long count) { return count << 20U; }

/// Reads `250ms`, `1.5s`, `1m` and the like. The unit is required, except after 0.
Result<Duration> parse_duration(std::string_view text);

/// Reads `100`, `64KiB`, `1GB` and the like.
Result<std::size_t> parse_size(std::string_view text);

/// Reads a decimal number that is all digits.
Result<std::uint64_t> parse_count(std::string_view text);

/// Both use the largest unit that is exact, so the text reads back as the same value.
std::string format_duration(Duration duration);
std::string format_size(std::size_t bytes);

}  // namespace tanist
