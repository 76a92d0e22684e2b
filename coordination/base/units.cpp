#include "coordination/base/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "coordination/base/text.hpp"

namespace tanist {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// Largest first, for `format`.
constexpr std::array time_units{Unit{"d", 86'400'000'000}, Unit{"h", 3'600'000'000},
                                Unit{"m", 60'000'000},     Unit{"s", 1'000'000},
                                Unit{"ms", 1'000},         Unit{"us", 1}};
constexpr std::array size_units{Unit{"TiB", 1ULL << 40U},
                                Unit{"TB", 1'000'000'000'000},
                                Unit{"GiB", 1ULL << 30U},
                                Unit{"GB", 1'000'000'000},
                                Unit{"MiB", 1ULL << 20U},
                                Unit{"MB", 1'000'000},
                                Unit{"KiB", 1ULL << 10U},
                                Unit{"KB", 1'000},
                                Unit{"kB", 1'000},
                                Unit{"B", 1},
                                Unit{"", 1}};

constexpr double largest_exact_value = 0x1p53;

std::optional<std::uint64_t> parse(std::string_view text, std::span<const Unit> units) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  for (const Unit& unit : units) {
    const double value = number * static_cast<double>(unit.factor);
    if (unit.name == text.substr(digits.size()) && value <= largest_exact_value) {
      return static_cast<std::uint64_t>(std::llround(value));
    }
  }
  return std::nullopt;
}

std::string format(std::uint64_t value, std::span<const Unit> units) {
  if (value == 0) return "0";
  const Unit& unit = *std::ranges::find_if(units, [&](Unit u) { return value % u.factor == 0; });
  return fmt::format("{}{}", value / unit.factor, unit.name);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (text == "0") return Duration::zero();
  if (const auto value = parse(text, time_units)) return Duration(*value);
  return fail(Errc::invalid, "{} is not a duration such as 250ms, 2s or 1m", quote(text));
}

Result<std::size_t> parse_size(std::string_view text) {
  if (const auto value = parse(text, size_units)) return *value;
  return fail(Errc::invalid, "{} is not a size such as 100, 64KiB or 1GB", quote(text));
}

Result<std::uint64_t> parse_count(std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc{} && end == text.end()) return count;
  return fail(Errc::invalid, "{} is not a whole number", quote(text));
}

std::string format_duration(Duration duration) {
  return format(static_cast<std::uint64_t>(duration.count()), time_units);
}

std::string format_size(std::size_t bytes) { return format(bytes, size_units); }

}  // namespace tanist
