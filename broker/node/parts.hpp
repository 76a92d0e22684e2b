#pragma once

#include "broker/node/effects.hpp"
#include "broker/node/roster.hpp"
#include "broker/replication/leader.hpp"
#include "broker/topics/ages.hpp"

namespace tanist::node {

/// What a service, and each piece of it, borrows from the node.
struct Parts {
  BrokerId self;
  Epoch epoch;
  const topics::Limits& limits;
  const topics::State& state;
  const Roster& roster;
  storage::Log& log;
  replication::Leader& leader;
  const Instant& now;
  const WallTime& wall_time;
  const topics::Ages& ages;
  std::size_t history_bytes;
  Counts& counts;
  Effects& out;
};

}  // namespace tanist::node
