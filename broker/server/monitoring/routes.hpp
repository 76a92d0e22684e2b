#pragma once

#include "broker/server/monitoring/snapshot.hpp"
#include "coordination/monitoring/http_server.hpp"

namespace tanist::monitoring {

Response answer(const Request& request, const Snapshot& snapshot);

}  // namespace tanist::monitoring
