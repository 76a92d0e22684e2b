#pragma once

#include <set>
#include <variant>

#include <boost/pfr/core.hpp>

#include "coordination/base/text.hpp"
#include "coordination/wire/codec.hpp"
#include "tests/matchers.hpp"
#include "tests/unit/hex.hpp"

// For the golden tests, which pin every format as bytes. Those bytes are on users' disks and in
// their running programs, so a golden test that fails means that the code is wrong. A new version
// of a format gets new bytes beside these.
namespace tanist::golden {

/// Reads pairs of hex digits, and text in single quotes: "02000000 'hi'". Spaces count only in
/// text.
inline std::string bytes_of(std::string_view notation) {
  std::string bytes;
  bool is_text = true;
  for (std::string part : split(notation, '\'')) {
    is_text = !is_text;
    if (is_text) {
      bytes += part;
      continue;
    }
    std::erase(part, ' ');
    CHECK(part.size() % 2 == 0);
    for (std::size_t at = 0; at < part.size(); at += 2)
      bytes += static_cast<char>(std::stoi(part.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

/// Every field of a value as text, so that two values can be compared without the codec.
template <class T>
std::string fields_of(const T& value) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    return fmt::format("'{}'", value);
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return fields_of(value.view());
  } else if constexpr (wire::Fixed<T>) {
    return fmt::format("{:#x}", static_cast<std::int64_t>(value));
  } else if constexpr (requires { value.time_since_epoch(); }) {
    return fields_of(value.time_since_epoch());
  } else if constexpr (std::is_same_v<T, Duration>) {
    return fields_of(value.count());
  } else if constexpr (requires { value.has_value(); }) {
    return value ? fields_of(*value) : "none";
  } else if constexpr (requires { value.second; }) {
    return fields_of(value.first) + ": " + fields_of(value.second);
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    return fmt::format("#{}", value.index()) +
           std::visit([](const auto& held) { return fields_of(held); }, value);
  } else {
    std::string text = "{ ";
    const auto add = [&](const auto& part) { text += fields_of(part) + " "; };
    if constexpr (requires { value.begin(); }) {
      for (const auto& item : value) add(item);
    } else {
      boost::pfr::for_each_field(value, add);
    }
    return text + "}";
  }
}

inline void expect_bytes(std::string_view actual, std::string_view notation) {
  EXPECT_EQ(hex(actual), hex(bytes_of(notation)));
}

template <class T>
void expect_value(const Result<T>& decoded, const T& value) {
  ASSERT_OK(decoded);
  EXPECT_EQ(fields_of(*decoded), fields_of(value));
}

/// A value and its bytes. Only a frame has a body.
template <class T>
struct Sample {
  T value;
  std::string bytes;
  std::string body{};
};

/// Fails if the variant has an alternative of which there is no sample.
template <class Variant>
void expect_every_alternative(const std::vector<Sample<Variant>>& samples) {
  std::set<std::size_t> sampled;
  for (const auto& sample : samples) sampled.insert(sample.value.index());
  for (std::size_t index = 0; index < std::variant_size_v<Variant>; ++index)
    EXPECT_TRUE(sampled.contains(index)) << "type " << index << " has no golden bytes";
}

}  // namespace tanist::golden
