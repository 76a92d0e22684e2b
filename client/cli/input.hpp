#pragma once

#include <tanist/subscription.hpp>

#include "client/cli/line_splitter.hpp"
#include "coordination/base/command_line.hpp"
#include "coordination/base/stop_signal.hpp"

// Where messages come from.
namespace tanist::cli {

/// One character, or `\0`, `\t`, `\n` or `\r`.
Result<char> parse_delimiter(std::string_view text);

Result<Start> parse_from(std::string_view text);

Flag declare_headers(Command& command, Headers& headers);

/// Until the end of stdin, or a stop. A line that a stop cuts short is not given out.
Result<> read_lines(const StopSignal& stop, LineSplitter splitter);

/// A whole file as one payload; `-` is stdin.
Result<std::string> read_payload(const StopSignal& stop, const std::string& file);

}  // namespace tanist::cli
