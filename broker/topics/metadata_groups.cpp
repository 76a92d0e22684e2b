// The part of `Metadata` that keeps groups, and the holds that they share with durables.
#include "broker/topics/metadata.hpp"
#include "coordination/base/names.hpp"

namespace tanist::topics {

void Metadata::list_hold(const std::string& pattern, const Target& holder, bool holds) {
  const std::string key = has_wildcard(pattern) ? "" : pattern;
  auto next = holds_.lower_bound(key);
  // In the order of their ids, so that a restored copy names the same one among equals.
  while (next != holds_.end() && next->first == key && next->second < holder) ++next;
  ++limits_version_;
  holds ? holds_.emplace_hint(next, key, holder) : holds_.erase(next);
}

void Metadata::for_each_holder(const std::string& topic, const auto& visit) const {
  if (holds_.empty()) return;
  for (const std::string& key : {std::string(), topic}) {
    for (auto [next, end] = holds_.equal_range(key); next != end; ++next) {
      const auto* durable = std::get_if<DurableId>(&next->second);
      const auto* group = std::get_if<GroupId>(&next->second);
      if (!key.empty() || matches(durable != nullptr ? durable->pattern : group->pattern, topic))
        visit(durable, group != nullptr ? find_group(group->name) : nullptr);
    }
  }
}

std::optional<Hold> Metadata::hold_on(const std::string& topic) const {
  std::optional<Hold> furthest;
  for_each_holder(topic, [&](const DurableId* durable, const Group* group) {
    const std::optional<Offset> position =
        group != nullptr ? group->held_from(topic) : acknowledged(*durable, topic);
    if (position && (!furthest || *position < furthest->position))
      furthest = {group != nullptr ? &group->id().name : &durable->name, group != nullptr,
                  *position};
  });
  return furthest;
}

std::size_t Metadata::count_holds_like(const std::string& pattern) const {
  return holds_.count(has_wildcard(pattern) ? "" : pattern);
}

std::vector<const Group*> Metadata::groups_on(const std::string& topic) const {
  std::vector<const Group*> groups;
  for_each_holder(topic, [&](const DurableId*, const Group* group) {
    if (group != nullptr) groups.push_back(group);
  });
  return groups;
}

const Group* Metadata::find_group(std::string_view name) const {
  const auto found = groups_.find(name);
  return found == groups_.end() ? nullptr : &found->second;
}

/// Keeps the counts of all groups together.
Result<> Metadata::change_group(const std::string& name, const auto& change) {
  const auto found = groups_.find(name);
  if (found == groups_.end()) return fail(Errc::corrupt, "a command about an unknown group");
  Group& group = found->second;
  positions_ -= group.partitions().size();
  open_jobs_ -= group.counts().open;
  Result<> outcome = change(group);
  positions_ += group.partitions().size();
  open_jobs_ += group.counts().open;
  return outcome;
}

void Metadata::add_group(Group group) {
  positions_ += group.partitions().size();
  open_jobs_ += group.counts().open;
  list_hold(group.id().pattern, group.id(), true);
  list_hold(group.settings().dead_letter, group.id(), true);
  groups_.emplace(std::string(group.id().name), std::move(group));
}

void Metadata::set_group(const SetGroup& command) {
  if (const auto known = groups_.find(command.id.name); known != groups_.end()) {
    const wire::GroupSettings& asked = command.settings;
    return known->second.set_limits(asked.attempts, asked.backoff, asked.job_timeout);
  }
  Group::Partitions partitions;
  for (const wire::TopicPosition& position : command.positions) {
    if (position.generation == generation_of(position.topic) && position.next > Offset{0})
      partitions[position.topic].frontier = position.next;
  }
  // The dead letters of an earlier group of this name are not this one's.
  const Offset dead = end_of(command.settings.dead_letter);
  if (dead > Offset{0}) partitions[command.settings.dead_letter].frontier = dead;
  add_group({command.id, command.settings, std::move(partitions), {.redrive_end = dead}});
}

Result<> Metadata::update_jobs(Index index, const UpdateJobs& command) {
  if (const std::optional<ReportTag>& report = command.report)
    TRY(cache_ack({command.worker, report->sequence, report->lowest_awaited}, report->status, {}));
  return change_group(command.group, [&](Group& group) { return group.apply(index, command); });
}

Result<> Metadata::redrive_group(const std::string& name) {
  ++limits_version_;
  return change_group(name, [this](Group& group) {
    group.redrive(end_of(group.settings().dead_letter));
    return Result<>();
  });
}

Result<> Metadata::delete_group(const std::string& name) {
  const Group* group = find_group(name);
  if (group == nullptr || !group->ranking.empty())
    return fail(Errc::corrupt, "the deletion of a group that is unknown, or has claims");
  positions_ -= group->partitions().size();
  open_jobs_ -= group->counts().open;
  list_hold(group->id().pattern, group->id(), false);
  list_hold(group->settings().dead_letter, group->id(), false);
  groups_.erase(name);
  return {};
}

void Metadata::delete_partitions(const std::string& topic) {
  for (const Group* reader : groups_on(topic)) {
    CHECK(change_group(reader->id().name, [&](Group& group) {
      group.on_topic_deleted(topic);
      return Result<>();
    }));
  }
}

void Metadata::release_jobs(const Claim& claim, bool has_died) {
  if (const GroupId* id = claim.terms.group()) groups_.at(id->name).release(claim.key, has_died);
}

}  // namespace tanist::topics
