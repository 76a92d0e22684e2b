#pragma once

#include "broker/node/claim_service.hpp"
#include "broker/node/follower_feeds.hpp"
#include "broker/node/stats.hpp"

namespace tanist::node {

/// Passes the batches of relayed topics on, to this broker's subscribers and to its followers',
/// without an entry in the log. Borrows all that it is given.
struct RelayService {
  const topics::Limits& limits;
  const topics::State& state;
  Proposer& proposer;
  ClaimService& claims;
  RelayOffsets& offsets;
  delivery::RelayBuffer& buffer;
  FollowerFeeds& followers;
  Counts& counts;

  /// Before a new claim that relays.
  Result<> prepare(const std::string& topic) const;

  /// An error is a breach of the protocol.
  Result<> relay(Session& session, const topics::Claim& claim, const wire::Publish& request,
                 WallTime now);
};

}  // namespace tanist::node
