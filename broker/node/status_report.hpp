#pragma once

#include "broker/node/broker_directory.hpp"
#include "broker/node/rights.hpp"
#include "broker/node/stats.hpp"
#include "broker/replication/leader.hpp"

namespace tanist::node {

/// The members, as the broker that `stats` describe sees them. `leader` is null unless it leads.
std::vector<BrokerView> view_brokers(const Stats& stats, const BrokerDirectory& directory,
                                     const replication::Leader* leader, Instant now);

/// Its warnings name nothing that `rights` may not see.
wire::StatusReport report_status(Stats stats, const Rights& rights);

}  // namespace tanist::node
