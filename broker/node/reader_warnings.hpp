#pragma once

#include "broker/node/stats_warnings.hpp"

namespace tanist::node {

/// Adds the warnings about readers that are behind, and about the room that they hold.
void check_readers(const Stats& stats, Warnings& out);

}  // namespace tanist::node
