#include "coordination/base/names.hpp"

#include "coordination/base/text.hpp"

namespace tanist {
namespace {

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

}  // namespace

Result<> check_publisher_name(std::string_view name) { return check_name("publisher", name); }

Result<> check_topic_name(std::string_view name) {
  TRY(check_name("topic", name));
  if (name.find_first_of("+#") != std::string_view::npos) {
    return fail(Errc::invalid, "the topic name {} holds + or #, which are reserved for wildcards",
                quote(name));
  }
  return {};
}

}  // namespace tanist
