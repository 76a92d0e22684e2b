#pragma once

#include "broker/node/stats.hpp"

namespace tanist::node {

using Warnings = std::vector<wire::Warning>;

/// What is wrong, what that puts at risk, and what to do, the worst first. The live page and
/// `tanist status` both show these. The codes are a contract: see docs/monitoring.md.
Warnings warnings_of(const Stats& stats);

/// Such as "1 message" or "2,000 messages".
std::string count_of(std::uint64_t count, const char* noun);

}  // namespace tanist::node
