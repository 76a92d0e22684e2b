#include "coordination/base/names.hpp"

#include <algorithm>
#include <optional>

#include "coordination/base/text.hpp"

namespace tanist {
namespace {

/// Takes the first level off. `rest` becomes nothing after the last.
std::string_view take_level(std::optional<std::string_view>& rest) {
  const std::string_view all = *rest;
  const std::size_t slash = all.find('/');
  rest = slash == std::string_view::npos ? std::nullopt : std::optional(all.substr(slash + 1));
  return all.substr(0, slash);
}

bool levels_match(std::string_view pattern, std::string_view topic) {
  std::optional levels = topic;
  for (std::optional rest = pattern; rest;) {
    const std::string_view wanted = take_level(rest);
    if (wanted == "#") return true;
    if (!levels) return false;
    if (take_level(levels) != wanted && wanted != "+") return false;
  }
  return !levels;
}

}  // namespace

Result<> check_name(std::string_view kind, std::string_view name) {
  if (name.empty()) return fail(Errc::invalid, "the {} name is empty", kind);
  if (name.size() > max_name_bytes) {
    return fail(Errc::invalid, "the {} name has {} bytes; the limit is {}", kind, name.size(),
                max_name_bytes);
  }
  if (!is_printable(name)) {
    return fail(Errc::invalid, "the {} name {} {}", kind, quote(name),
                is_utf8(name) ? "holds a control character" : "is not UTF-8");
  }
  return {};
}

Result<> check_topic_name(std::string_view name) {
  TRY(check_name("topic", name));
  if (has_wildcard(name)) {
    return fail(Errc::invalid, "the topic name {} holds + or #, which are reserved for wildcards",
                quote(name));
  }
  return {};
}

Result<> check_pattern(std::string_view pattern) {
  TRY(check_name("topic", pattern));
  for (std::optional rest = pattern; rest;) {
    const std::string_view level = take_level(rest);
    if (!has_wildcard(level) || level == "+" || (level == "#" && !rest)) continue;
    return fail(Errc::invalid, "in {}, a wildcard must be a whole level, and # the last",
                quote(pattern));
  }
  return {};
}

std::string_view literal_prefix(std::string_view pattern) {
  if (!has_wildcard(pattern)) return pattern;
  return pattern.substr(0, std::max<std::size_t>(pattern.find_first_of("+#"), 1) - 1);
}

bool matches(std::string_view pattern, std::string_view topic) {
  const bool is_hidden = topic == mqtt_journal_topic || topic.starts_with(mqtt_dead_letter_prefix);
  return !(is_hidden && has_wildcard(pattern.substr(0, 1))) && levels_match(pattern, topic);
}

bool covers(std::string_view pattern, std::string_view other) {
  if (!levels_match(pattern, other)) return false;
  // To `levels_match`, a # in `other` is one level like any, but it stands for more than a + does.
  const std::size_t hash = other.find('#');
  if (hash == std::string_view::npos) return true;
  return pattern.ends_with('#') &&
         std::ranges::count(pattern, '/') <= std::ranges::count(other.substr(0, hash), '/');
}

}  // namespace tanist
