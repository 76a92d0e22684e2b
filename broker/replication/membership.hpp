#pragma once

#include <map>

#include "broker/replication/progress.hpp"

// The leader's rules for a change of members. Each gives the next configuration or the reason why
// there is none, and changes nothing. `Errc::busy` means that the same may be asked again shortly.
//
// Every change adds or takes away one voter at most, so that any majority before it shares a broker
// with any majority after it (Election Safety, Leader Completeness).
namespace tanist::replication {

struct MembershipRules {
  const Context& context;
  const std::map<BrokerId, Progress>& followers;
  Index recent_commit;  // As of one to two leader timeouts ago.

  /// It has the whole history, and keeps up with the log.
  bool is_caught_up(const Progress& follower) const;

  Result<wire::Configuration> add(BrokerId broker, bool stays_learner) const;
  Result<wire::Configuration> remove(BrokerId broker) const;

  /// Nothing until the joining learner is ready to vote.
  std::optional<wire::Configuration> promote() const;

  /// Fails unless a majority of `next`'s voters could carry the cluster by themselves.
  Result<> check_working_majority(const wire::Configuration& next) const;
};

}  // namespace tanist::replication
