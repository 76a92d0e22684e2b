#pragma once

#include "broker/replication/context.hpp"
#include "broker/topics/limits.hpp"

namespace tanist::node {

struct Config {
  ClusterId cluster{};
  replication::Config replication;
  storage::LogConfig log;
  topics::Limits limits;
};

}  // namespace tanist::node
