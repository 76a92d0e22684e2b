#pragma once

#include "broker/node/claim_service.hpp"

// Makes, moves and deletes durable subscriptions. `delivery::Subscription` serves their messages.
namespace tanist::node {

/// Does nothing if it exists.
Result<> create_durable(Proposer& proposer, const topics::State& state,
                        const topics::Limits& limits, const topics::DurableId& id,
                        wire::Start start);

void acknowledge_durable(Proposer& proposer, const topics::State& state,
                         const topics::Limits& limits, Session& session,
                         const wire::Acknowledge& request);

/// Deletes all of that name which the key may, or none if one of them is in use.
Result<> delete_durables(Proposer& proposer, ClaimService& claims, const Rights& rights,
                         const std::string& name);

}  // namespace tanist::node
