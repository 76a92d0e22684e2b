#pragma once

#include <string>

#include "coordination/base/result.hpp"
#include "coordination/base/stop_signal.hpp"

namespace tanist::cli {

/// Asks a terminal twice, without echo. Any other stdin gives its first line.
Result<std::string> read_new_password(const StopSignal& stop, std::size_t max_bytes);

}  // namespace tanist::cli
