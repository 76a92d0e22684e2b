#include "client/cli/line_splitter.hpp"

namespace tanist::cli {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

/// What `emit` may strip from a line that was cut, and one byte more.
constexpr std::size_t slack = utf8_mark.size() + 2;

}  // namespace

Result<> LineSplitter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t end = bytes.find(delimiter_.value_or('\n'));
    partial_.append(bytes.substr(0, std::min(end, limit_ + slack - partial_.size())));
    if (end == std::string_view::npos) break;
    TRY(emit(partial_));
    partial_.clear();
    bytes.remove_prefix(end + 1);
  }
  return {};
}

Result<> LineSplitter::finish() {
  if (partial_.empty() || (at_start_ && partial_ == utf8_mark)) return {};
  return emit(std::exchange(partial_, {}));
}

Result<> LineSplitter::emit(std::string_view line) {
  if (std::exchange(at_start_, false)) {
    if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
      return fail(Errc::refused, "the input is UTF-16; convert it with: iconv -f UTF-16 -t UTF-8");
    }
    if (line.starts_with(utf8_mark)) line.remove_prefix(utf8_mark.size());
  }
  if (!delimiter_ && line.ends_with('\r')) line.remove_suffix(1);
  sink_(line);
  return {};
}

}  // namespace tanist::cli
