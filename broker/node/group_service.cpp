#include "broker/node/group_service.hpp"

#include "coordination/base/text.hpp"

namespace tanist::node {
namespace {

std::string order_of(const wire::GroupSettings& settings) {
  if (settings.orders_by_topic) return "by topic";
  return settings.order_header.empty() ? "none" : "by " + quote(settings.order_header);
}

Result<> check_agrees(const topics::Group& group, const topics::GroupId& id,
                      const wire::WorkTerms& terms) {
  const wire::GroupSettings& asked = terms.settings;
  const wire::GroupSettings& kept = group.settings();
  const auto differs = [&](std::string_view what, const auto& its, const auto& ours) {
    return fail(Errc::refused,
                "the workers of a group must agree: in the group {} the {} is {}, and this worker "
                "asks for {}",
                quote(id.name), what, its, ours);
  };
  if (group.id() != id) return differs("topic", quote(group.id().pattern), quote(id.pattern));
  if (std::tie(kept.order_header, kept.orders_by_topic) !=
      std::tie(asked.order_header, asked.orders_by_topic))
    return differs("order", order_of(kept), order_of(asked));
  if (kept.dead_letter != asked.dead_letter)
    return differs("dead-letter topic", quote(kept.dead_letter), quote(asked.dead_letter));
  if (terms.is_rejoining) return {};
  if (kept.attempts != asked.attempts)
    return differs("number of attempts", kept.attempts, asked.attempts);
  if (kept.backoff != asked.backoff)
    return differs("backoff", format_duration(kept.backoff), format_duration(asked.backoff));
  if (kept == asked) return {};
  return differs("job timeout", format_duration(kept.job_timeout),
                 format_duration(asked.job_timeout));
}

}  // namespace

Result<> GroupService::prepare(const Rights& rights, const topics::GroupId& id,
                               const wire::Claim& request,
                               const std::function<Positions()>& start) {
  if (proposer_.level() == Level::one) return topics::needs_level_two("work queues");
  if (!request.work) return fail(Errc::invalid, "a worker's claim has no settings");
  const wire::GroupSettings& settings = request.work->settings;
  TRY(wire::check_settings(id, settings));
  TRY(rights.check_dead_letters(settings.dead_letter));

  if (const topics::Group* group = pending_.find_group(id.name)) {
    if (!rights.may_see(group->id().pattern))
      return fail(Errc::forbidden, "the name {} is taken by a group that this key may not see",
                  quote(id.name));
    TRY(check_agrees(*group, id, *request.work));
    if (group->live_claims < topics::Limits::max_workers) return {};
    return fail(Errc::refused, "the group {} has its limit of {} workers", quote(id.name),
                topics::Limits::max_workers);
  }
  // A new group of the old name would run every job again.
  if (request.work->is_rejoining)
    return fail(Errc::refused, "the group {} is gone", quote(id.name));
  TRY(check_fits(id, settings));
  Positions positions = start();
  TRY(positions);
  if (pending_.count_positions() + positions->size() > limits_.max_positions())
    return topics::too_many_durable_positions(limits_);
  proposer_.propose(topics::SetGroup{id, settings, std::move(*positions)});
  return {};
}

void GroupService::refuse_workers_if_relayed(const std::string& topic) {
  const Result<> stored = topics::check_is_stored(pending_, topic);
  if (stored) return;
  for (const topics::Group* group : pending_.groups_on(topic)) {
    if (group->id().pattern != topic) continue;
    for (const topics::ClaimKey key : std::vector(group->ranking))
      claims_.forbid(key, stored.error());
  }
}

Result<> GroupService::check_fits(const topics::GroupId& id,
                                  const wire::GroupSettings& settings) const {
  if (pending_.groups().size() >= topics::Limits::max_groups)
    return fail(Errc::refused, "the cluster has its limit of {} groups",
                topics::Limits::max_groups);
  TRY(topics::check_hold_fits(pending_, id.pattern));
  TRY(topics::check_hold_fits(pending_, settings.dead_letter));
  const Result<> takes = topics::check_takes_results(pending_, limits_, settings.dead_letter);
  if (takes) return {};
  return fail(Errc::refused, "the group could not store its dead letters: {}",
              takes.error().message);
}

Result<const topics::Group*> GroupService::find(const Rights& rights,
                                                const std::string& name) const {
  if (proposer_.level() == Level::one) return topics::needs_level_two("work queues");
  const topics::Group* group = pending_.find_group(name);
  if (group == nullptr || !rights.may_see(group->id().pattern))
    return fail(Errc::refused, "there is no group named {}", quote(name));
  if (!rights.check_administer(group->id().pattern)) TRY(rights.check_work(group->id().pattern));
  return group;
}

Result<> GroupService::change(const Rights& rights, const wire::AskSetGroup& request) {
  const auto group = find(rights, request.name);
  TRY(group);
  wire::GroupSettings settings = (*group)->settings();
  settings.attempts = request.attempts.value_or(settings.attempts);
  settings.backoff = request.backoff.value_or(settings.backoff);
  settings.job_timeout = request.job_timeout.value_or(settings.job_timeout);
  TRY(wire::check_settings((*group)->id(), settings));
  proposer_.propose(topics::SetGroup{(*group)->id(), std::move(settings)});
  return {};
}

Result<> GroupService::redrive(const Rights& rights, const std::string& name) {
  TRY(find(rights, name));
  proposer_.propose(topics::RedriveGroup{name});
  return {};
}

Result<> GroupService::remove(const Rights& rights, const std::string& name,
                              const std::function<void()>& forget) {
  // It may be a retry, so only the client can tell a name that never was.
  const topics::Group* known = pending_.find_group(name);
  if (known == nullptr || !rights.may_see(known->id().pattern)) return {};
  TRY(find(rights, name));
  if (known->live_claims > 0) {
    return fail(Errc::refused, "the group {} is in use by {} worker(s); stop them first",
                quote(name), known->live_claims);
  }
  for (const topics::ClaimKey key : std::vector(known->ranking))
    claims_.change_and_tell(key, topics::EndClaim{key, topics::Cause::closed});
  forget();
  proposer_.propose(topics::DeleteGroup{name});
  return {};
}

}  // namespace tanist::node
