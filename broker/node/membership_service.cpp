#include "broker/node/membership_service.hpp"

#include <fmt/ranges.h>

namespace tanist::node {

Result<> MembershipService::change(const Rights& rights, const wire::AskUpgrade&) {
  TRY(rights.check_administer("#"));
  wire::Configuration next = leader_.configuration();
  if (std::exchange(next.level, highest_level) == highest_level) return proposer_.reconfigure(next);

  // What a broker has offered counts only if it answers now. It may have been rolled back since.
  if (!upgrade_round_) upgrade_round_ = leader_.request_read_index();
  std::vector<std::string> troubles;
  bool all_have_answered = true;
  for (const auto& [id, follower] : leader_.rules().followers) {
    const wire::Offer* offer = brokers_.offer_of(id);
    all_have_answered &= offer != nullptr && follower.round() >= *upgrade_round_;
    if (follower.is_silent()) {
      troubles.push_back(fmt::format("broker {} is down", id));
    } else if (offer != nullptr && offer->level < highest_level) {
      troubles.push_back(fmt::format("broker {} runs Tanist {}", id, offer->version));
    }
  }
  if (troubles.empty() && !all_have_answered)
    return fail(Errc::busy, "some broker has yet to answer");

  upgrade_round_.reset();
  if (troubles.empty()) return proposer_.reconfigure(next);
  return fail(Errc::refused,
              "level {} needs every broker to be up, and to run Tanist {} or later: {}",
              highest_level, wire::own_offer().version, fmt::join(troubles, ", "));
}

Result<> MembershipService::check_may_change_members(const Rights& rights) const {
  TRY(rights.check_administer("#"));
  if (leader_.configuration().level >= Level::two) return {};
  return fail(Errc::refused,
              "the members of a cluster at level 1 cannot change; upgrade every broker, and then "
              "run 'tanist upgrade'");
}

Result<> MembershipService::change(const Rights& rights, const wire::AskAddBroker& request) {
  TRY(check_may_change_members(rights));
  const Result<wire::Configuration> next =
      leader_.rules().add(request.broker, request.stays_learner);
  TRY(next);
  if (!leader_.configuration().is_member(request.broker) &&
      brokers_.offer_of(request.broker) == nullptr) {
    return fail(Errc::busy,
                "no broker {0} is waiting to be added; start it with 'tanistd --id {0} --join'",
                request.broker);
  }
  return proposer_.reconfigure(*next);
}

Result<> MembershipService::change(const Rights& rights, const wire::AskRemoveBroker& request) {
  TRY(check_may_change_members(rights));
  const Result<wire::Configuration> next = leader_.rules().remove(request.broker);
  TRY(next);
  if (request.broker != self_) return proposer_.reconfigure(*next);

  // A leader is always a voter, so it leaves its own removal to the next one.
  TRY(leader_.transfer_leadership());
  return fail(Errc::busy, "broker {} leads, and no other has taken over", self_);
}

}  // namespace tanist::node
