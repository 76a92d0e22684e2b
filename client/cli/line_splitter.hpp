#pragma once

#include <functional>
#include <optional>
#include <string>

#include "coordination/base/result.hpp"

namespace tanist::cli {

/// Cuts text into lines, however it was saved: CRLF ends a line as LF does, and a UTF-8 byte-order
/// mark at the start is dropped. An empty line is a line. With a delimiter, it cuts at that
/// byte instead, and drops nothing else.
class LineSplitter {
 public:
  using Sink = std::function<void(std::string_view line)>;

  /// A line longer than `limit` is cut to a length that is still longer, so that whoever gets it
  /// can refuse it without our having held it all.
  LineSplitter(std::size_t limit, Sink sink, std::optional<char> delimiter = {})
      : limit_(limit), sink_(std::move(sink)), delimiter_(delimiter) {}

  /// Fails on UTF-16, before any line is given out.
  Result<> feed(std::string_view bytes);

  /// The last line needs no line end.
  Result<> finish();

 private:
  Result<> emit(std::string_view line);

  std::size_t limit_;
  Sink sink_;
  std::optional<char> delimiter_;
  std::string partial_;
  bool at_start_ = !delimiter_;
};

}  // namespace tanist::cli
