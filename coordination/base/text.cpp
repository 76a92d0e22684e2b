#include "coordination/base/text.hpp"

#include <system_error>

#include <boost/algorithm/string/split.hpp>
#include <boost/locale/utf.hpp>
#include <fmt/core.h>

namespace tanist {
namespace {

namespace utf = boost::locale::utf;

/// Takes one character off the front of `text`.
utf::code_point take_character(std::string_view& text) {
  const char* next = text.begin();
  const utf::code_point character = utf::utf_traits<char>::decode(next, text.end());
  text = {next, text.end()};
  return character;
}

bool is_visible(utf::code_point character) {
  const bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
  // These break a line, or turn the rest of it round.
  const bool reorders =
      (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
  return utf::is_valid_codepoint(character) && !control && !reorders;
}

bool all_characters(std::string_view text, bool (*test)(utf::code_point)) {
  while (!text.empty()) {
    if (!test(take_character(text))) return false;
  }
  return true;
}

}  // namespace

bool is_utf8(std::string_view text) { return all_characters(text, utf::is_valid_codepoint); }

bool is_printable(std::string_view text) { return all_characters(text, is_visible); }

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    std::string_view rest = text;
    if (is_visible(take_character(rest))) {
      result.append(text.begin(), rest.begin());
      text = rest;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  boost::split(parts, text, [separator](char character) { return character == separator; });
  return parts;
}

std::string system_message(int error_number) {
  return std::generic_category().message(error_number);
}

}  // namespace tanist
