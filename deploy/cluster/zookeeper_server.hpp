#pragma once

#include "deploy/cluster/plan.hpp"

// How to run Apache ZooKeeper as a small, quick server that needs no root.
namespace tanist::deploy {

/// The command, to be run in the node's folder. Fails if Java or ZooKeeper is not installed.
Result<std::vector<std::string>> zookeeper_command();

Result<> configure_zookeeper(const Plan& plan, int id, const fs::path& folder);

/// Whether it takes clients. In an ensemble it first needs a quorum.
bool zookeeper_serves(int port);

}  // namespace tanist::deploy
