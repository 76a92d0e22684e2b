#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tanist {

bool is_utf8(std::string_view text);

/// True for UTF-8 without control characters: safe in a terminal, a log line or JSON.
bool is_printable(std::string_view text);

/// Writes every byte that is not printable as `\xNN`.
std::string printable(std::string_view text);

/// Someone else's text for an error message: printable, in quotes, and cut if long.
std::string quote(std::string_view text);

/// Empty parts are kept.
std::vector<std::string> split(std::string_view text, char separator);

/// What the operating system calls `errno`'s value.
std::string system_message(int error_number);

}  // namespace tanist
