#include "coordination/base/user_json.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>
#include <set>

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/user_file.hpp"

namespace tanist {
namespace {

/// The fewest insertions, deletions and replacements that turn one into the other.
std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed.substr(0, max_name_bytes)) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const bool same = std::tolower(static_cast<unsigned char>(letter)) == known[at - 1];
      const std::size_t best = std::min({row[at] + 1, row[at - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[at], best);
    }
  }
  return row.back();
}

/// A key that only lacks a part, as "timeout" does, is nearer to the whole than to any short one.
std::pair<bool, std::size_t> suggestion_rank(std::string_view typed, std::string_view known) {
  const std::size_t distance = edit_distance(typed, known);
  return {distance > 2 && known.find(typed) == std::string_view::npos, distance};
}

/// The library gives the line and the cause only as part of `what()`, which also quotes the input.
/// That quote may be a secret key, so it is cut off. A trailing comma gets a hint, as it is the
/// commonest mistake, and the library blames the bracket after it.
std::string describe(const UserJson::exception& error) {
  std::string_view words = error.what();
  words.remove_prefix(words.find("] ") + 2);
  words = words.substr(0, std::min(words.find("; last read"), words.find(" parsing '")));
  const bool ends_early = words.find("unexpected '}'") != std::string_view::npos ||
                          words.find("unexpected ']'") != std::string_view::npos;
  return printable(words) + (ends_early ? "; is there a comma too many before it?" : "");
}

std::string_view kind_of(const UserJson& value) {
  if (value.is_number_float()) return "a fraction";
  if (value.is_number()) return "a number";
  if (value.is_string()) return "a string";
  if (value.is_boolean()) return "true or false";
  if (value.is_array()) return "a list";
  return value.is_object() ? "an object" : "null";
}

}  // namespace

Result<UserJson> parse_user_json(std::string_view text) {
  using Event = UserJson::parse_event_t;
  std::vector<std::set<std::string>> open_objects;
  std::optional<std::string> repeated;
  const auto note_keys = [&](int /*depth*/, Event event, const UserJson& parsed) {
    if (event == Event::object_start) open_objects.emplace_back();
    if (event == Event::object_end) open_objects.pop_back();
    if (event == Event::key && !open_objects.back().insert(parsed).second) repeated = parsed;
    return true;
  };
  try {
    UserJson json = UserJson::parse(text, note_keys, true, /*ignore_comments=*/true);
    if (repeated) return fail(Errc::invalid, "the key {} stands twice", quote(*repeated));
    if (json.is_object()) return json;
    return fail(Errc::invalid, "it must hold an object in {{ }}, not {}", kind_of(json));
  } catch (const UserJson::exception& error) {
    return Error{Errc::invalid, describe(error)};
  }
}

Result<> check_keys(const UserJson& object, const std::vector<std::string>& known) {
  for (const auto& member : object.items()) {
    const std::string& key = member.key();
    if (std::ranges::count(known, key) > 0) continue;
    const auto nearest = std::ranges::min_element(
        known, {}, [&](const std::string& candidate) { return suggestion_rank(key, candidate); });
    return fail(Errc::invalid, "unknown key {}; the nearest valid one is {}", quote(key),
                quote(*nearest));
  }
  return {};
}

Error wrong_type(std::string_view key, std::string_view wanted, const UserJson& value) {
  return fail(Errc::invalid, "{} must be {}, not {}", quote(key), wanted, kind_of(value));
}

Result<std::string> string_at(const UserJson& object, const std::string& key) {
  const auto value = object.find(key);
  if (value == object.end()) return fail(Errc::invalid, "{} is missing", quote(key));
  if (!value->is_string()) return wrong_type(key, "a string", *value);
  return value->get<std::string>();
}

Result<std::optional<std::int32_t>> int32_at(const UserJson& object, const std::string& key) {
  const auto value = object.find(key);
  if (value == object.end()) return {std::nullopt};
  if (!value->is_number_integer()) return wrong_type(key, "a whole number", *value);
  if (const auto size = value->get<double>(); size < INT32_MIN || size > INT32_MAX)
    return fail(Errc::invalid, "{} is not from {} to {}", quote(key), INT32_MIN, INT32_MAX);
  return {value->get<std::int32_t>()};
}

Result<> for_each_at(const UserJson& object, const std::string& key,
                     const std::function<Result<>(const UserJson&)>& read) {
  const auto list = object.find(key);
  if (list == object.end()) return {};
  if (!list->is_array()) return wrong_type(key, "a list in [ ]", *list);
  for (std::size_t at = 0; at < list->size(); ++at)
    TRY(within(fmt::format("item {} of {}", at + 1, quote(key)), read((*list)[at])));
  return {};
}

Result<> add_pattern(std::vector<std::string>& patterns, const UserJson& item) {
  if (!item.is_string()) return fail(Errc::invalid, "a topic or a pattern must be a string");
  return check_pattern(patterns.emplace_back(item.get<std::string>()));
}

}  // namespace tanist
