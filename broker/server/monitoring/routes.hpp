#pragma once

#include "broker/server/monitoring/http_server.hpp"
#include "broker/server/monitoring/snapshot.hpp"

namespace tanist::monitoring {

Response answer(const Request& request, const Snapshot& snapshot);

}  // namespace tanist::monitoring
