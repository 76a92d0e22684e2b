#pragma once

#include "broker/node/stats.hpp"

namespace tanist::node {

/// What is wrong, what that puts at risk, and what to do, the worst first. The live page and
/// `tanist status` both show these. The codes are a contract: see docs/monitoring.md.
std::vector<wire::Warning> warnings_of(const Stats& stats);

}  // namespace tanist::node
