#pragma once

#include "broker/server/settings.hpp"

namespace tanist::server {

/// Opens the data folder, joins the cluster, and serves until a signal or a fatal error.
Result<> run_broker(const Settings& settings);

}  // namespace tanist::server
