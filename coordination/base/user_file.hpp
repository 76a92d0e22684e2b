#pragma once

#include <string>

#include "coordination/base/result.hpp"
#include "coordination/base/units.hpp"

namespace tanist {

constexpr std::size_t max_user_file_bytes = 4_MiB;

enum class Privacy {
  none,
  guarded,     // Not everybody may change it.
  owner_only,  // It is made so. One that is given may also be readable by its group.
};

/// Reads a file of at most that size, without its byte-order mark. Every error is `Errc::invalid`,
/// and leaves naming the file to the caller.
Result<std::string> read_user_file(const std::string& path, Privacy privacy = Privacy::none);

/// Never replaces a file, and syncs the new one. Its errors do name it.
Result<> create_user_file(const std::string& path, std::string_view text, Privacy privacy);

/// Returns `result`, with `context` put before its error message.
template <class T>
Result<T> within(std::string_view context, Result<T> result) {
  if (result) return result;
  return fail(result.error().code, "{}: {}", context, result.error().message);
}

}  // namespace tanist
