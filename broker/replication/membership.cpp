#include "broker/replication/membership.hpp"

#include <fmt/ranges.h>

namespace tanist::replication {
namespace {

Result<> check_none_joins(const wire::Configuration& configuration, BrokerId except) {
  if (configuration.joining == BrokerId{} || configuration.joining == except) return {};
  return fail(Errc::refused,
              "one change runs at a time, and broker {} is still being added; wait for it, or "
              "remove it",
              configuration.joining);
}

}  // namespace

bool MembershipRules::is_caught_up(const Progress& follower) const {
  return follower.is_up() && !follower.is_recovering() && follower.health().has_full_history &&
         follower.synced() >= std::max(recent_commit, context.configuration.changed_at);
}

/// The history counts too, or one removal after another could take every copy of a message away
/// (Durability).
Result<> MembershipRules::check_working_majority(const wire::Configuration& next) const {
  std::vector<std::string> troubles;
  std::size_t absent = 0;
  for (const BrokerId voter : next.voters) {
    const bool is_self = voter == context.config.self;
    if (is_self ? context.health.has_full_history : is_caught_up(followers.at(voter))) continue;
    const bool is_down = !is_self && followers.at(voter).is_silent();
    absent += is_down ? 1 : 0;
    troubles.push_back(fmt::format("broker {} is {}", voter, is_down ? "down" : "catching up"));
  }
  const std::size_t spare = next.voters.size() - next.majority();
  if (troubles.size() <= spare) return {};
  return fail(absent > spare ? Errc::refused : Errc::busy,
              "that would leave the voters {} without a working majority: {}",
              wire::format_ids(next.voters), fmt::join(troubles, ", "));
}

Result<wire::Configuration> MembershipRules::add(BrokerId broker, bool stays_learner) const {
  const wire::Configuration& current = context.configuration;
  if (current.is_removed(broker))
    return fail(Errc::refused, "broker {} was removed, and an id is never used again", broker);
  if (current.is_voter(broker) || (current.is_learner(broker) && stays_learner)) return current;
  TRY(check_none_joins(current, broker));
  if (!stays_learner && current.voters.size() == wire::max_voters)
    return fail(Errc::refused, "the cluster has its limit of {} voters", wire::max_voters);
  if (!current.is_member(broker) && current.members().size() == wire::max_members)
    return fail(Errc::refused, "the cluster has its limit of {} brokers", wire::max_members);

  wire::Configuration next = current.with_learner(broker);
  if (!stays_learner) next.joining = broker;
  return next;
}

Result<wire::Configuration> MembershipRules::remove(BrokerId broker) const {
  const wire::Configuration& current = context.configuration;
  if (current.is_removed(broker)) return current;
  if (!current.is_member(broker))
    return fail(Errc::refused, "broker {} is not a member of the cluster", broker);
  if (current.is_only_voter(broker))
    return fail(Errc::refused, "broker {} is the cluster's only voter", broker);
  TRY(check_none_joins(current, broker));

  wire::Configuration next = current.without(broker);
  if (current.is_voter(broker)) TRY(check_working_majority(next));
  return next;
}

std::optional<wire::Configuration> MembershipRules::promote() const {
  const BrokerId joining = context.configuration.joining;
  if (joining == BrokerId{} || !is_caught_up(followers.at(joining))) return std::nullopt;
  wire::Configuration next = context.configuration.with_voter(joining);
  return check_working_majority(next) ? std::optional(std::move(next)) : std::nullopt;
}

}  // namespace tanist::replication
