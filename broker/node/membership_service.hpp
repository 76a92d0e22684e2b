#pragma once

#include "broker/node/broker_directory.hpp"
#include "broker/node/proposer.hpp"

namespace tanist::node {

/// Takes an operator's changes of the cluster itself: its members and its level. Each is safe to
/// repeat. Borrows all that it is given.
class MembershipService {
 public:
  MembershipService(BrokerId self, replication::Leader& leader, const BrokerDirectory& brokers,
                    Proposer& proposer)
      : self_(self), leader_(leader), brokers_(brokers), proposer_(proposer) {}

  Result<> change(const Rights& rights, const wire::AskUpgrade& request);
  Result<> change(const Rights& rights, const wire::AskAddBroker& request);
  Result<> change(const Rights& rights, const wire::AskRemoveBroker& request);

 private:
  Result<> check_may_change_members(const Rights& rights) const;

  BrokerId self_;
  replication::Leader& leader_;
  const BrokerDirectory& brokers_;
  Proposer& proposer_;
  std::optional<std::uint64_t> upgrade_round_;  // Of heartbeats, while an upgrade waits for it.
};

}  // namespace tanist::node
