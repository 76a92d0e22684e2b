#pragma once

#include "broker/node/broker_directory.hpp"
#include "broker/node/config.hpp"
#include "broker/node/surveys.hpp"
#include "broker/replication/leader.hpp"

namespace tanist::node {

/// Answers the questions that change nothing in the log. Borrows all that it is given.
struct QueryService {
  const Config& config;
  const topics::State& state;
  const BrokerDirectory& brokers;
  replication::Leader& leader;
  const delivery::Subscriptions& subscriptions;
  Surveys& surveys;
  delivery::Replies& out;

  /// False if a listing has got only part of the way, and needs another turn.
  bool answer(const Session& session, wire::Query& query, Instant now);

  wire::StatusReport status() const;
};

}  // namespace tanist::node
