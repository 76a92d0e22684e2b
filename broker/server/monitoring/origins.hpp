#pragma once

#include "broker/server/monitoring/snapshot.hpp"
#include "coordination/monitoring/http_server.hpp"

// What keeps other web sites from reading a broker through its operator's browser.
namespace tanist::monitoring {

bool is_own_host(const Request& request, const Snapshot& snapshot);

/// Whether the page that sent the request may read the response.
bool is_page_of_cluster(const Request& request, const Snapshot& snapshot);

}  // namespace tanist::monitoring
