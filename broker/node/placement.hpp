#pragma once

#include "broker/node/broker_directory.hpp"
#include "broker/replication/leader.hpp"

namespace tanist::node {

/// Chooses the broker that is to serve a reader. Borrows all that it is given.
class PlacementService {
 public:
  PlacementService(BrokerId self, const replication::Leader& leader, const BrokerDirectory& brokers)
      : self_(self), leader_(leader), brokers_(brokers) {}

  /// `subscriptions` are the leader's own.
  Result<wire::Placement> place(const wire::AskPlacement& request, std::uint64_t subscriptions,
                                Instant now);

 private:
  /// What a broker will report once the readers that were sent to it have arrived.
  struct Expected {
    std::uint64_t subscriptions = 0;
    Instant until{};
  };

  BrokerId self_;
  const replication::Leader& leader_;
  const BrokerDirectory& brokers_;
  std::map<BrokerId, Expected> expected_;
};

}  // namespace tanist::node
