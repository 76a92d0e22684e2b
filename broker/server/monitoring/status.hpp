#pragma once

#include "broker/server/monitoring/json.hpp"
#include "broker/server/monitoring/snapshot.hpp"

// The fields are a contract: see docs/monitoring.md.
namespace tanist::monitoring {

Json render_status(const Snapshot& snapshot);

}  // namespace tanist::monitoring
