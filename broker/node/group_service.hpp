#pragma once

#include "broker/node/claim_service.hpp"

namespace tanist::node {

/// Makes, changes and deletes groups. `JobService` hands out their jobs. Borrows all that it is
/// given.
class GroupService {
 public:
  using Positions = Result<std::vector<wire::TopicPosition>>;

  GroupService(const topics::Limits& limits, Proposer& proposer, ClaimService& claims)
      : limits_(limits), proposer_(proposer), claims_(claims) {}

  /// Before a worker's new claim: makes the group if need be, at the positions that `start` gives.
  Result<> prepare(const Rights& rights, const topics::GroupId& id, const wire::Claim& request,
                   const std::function<Positions()>& start);

  Result<> change(const Rights& rights, const wire::AskSetGroup& request);
  Result<> redrive(const Rights& rights, const std::string& name);

  /// `forget` comes just before the group goes.
  Result<> remove(const Rights& rights, const std::string& name,
                  const std::function<void()>& forget);

  /// The topic may have become relayed under them.
  void refuse_workers_if_relayed(const std::string& topic);

 private:
  Result<const topics::Group*> find(const Rights& rights, const std::string& name) const;
  Result<> check_fits(const topics::GroupId& id, const wire::GroupSettings& settings) const;

  const topics::Limits& limits_;
  Proposer& proposer_;
  const topics::Metadata& pending_ = proposer_.pending();
  ClaimService& claims_;
};

}  // namespace tanist::node
