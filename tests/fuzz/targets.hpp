#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tanist::fuzz {

/// Feeds any bytes to a parser, and uses whatever it accepts. It stops the process on a bug.
/// Checksums are put right first, or a fuzzer would never get past them.
using Target = void (*)(std::string_view bytes);

const std::map<std::string, Target>& targets();

/// A valid input for the target, to start from.
std::string sample_for(const std::string& target);

}  // namespace tanist::fuzz
