#pragma once

#include "broker/server/monitoring/snapshot.hpp"

namespace tanist::monitoring {

/// In Prometheus's text format. No label holds a name that a client chose, so the number of series
/// depends on the voters alone. The names are a contract: see docs/monitoring.md.
std::string render_metrics(const Snapshot& snapshot);

}  // namespace tanist::monitoring
