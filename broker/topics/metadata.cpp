#include "broker/topics/metadata.hpp"

#include <algorithm>

#include "coordination/base/names.hpp"
#include "coordination/base/overloaded.hpp"

namespace tanist::topics {
namespace {

Error unknown_claim() { return fail(Errc::corrupt, "a command about an unknown claim"); }
Error unknown_durable() { return fail(Errc::corrupt, "a command about an unknown durable"); }

bool ranks_before(const Claim& claim, const Claim& other) {
  return std::pair(other.terms.strength, claim.seniority) <
         std::pair(claim.terms.strength, other.seniority);
}

/// The claim that must be open for `command` to change it, or null.
const ClaimKey* subject_of(const Command& command) {
  if (std::holds_alternative<OpenClaim>(command)) return nullptr;
  return std::visit(
      [](const auto& change) -> const ClaimKey* {
        if constexpr (requires { change.key; }) return &change.key;
        return nullptr;
      },
      command);
}

Cause cause_of(const Command& command) {
  return std::visit(Overloaded{
                        [](const SuspendClaim& c) { return c.cause; },
                        [](const EndClaim& c) { return c.cause; },
                        [](const ReviveClaim&) { return Cause::returned; },
                        [](const SetStrength&) { return Cause::strength; },
                        [](const auto&) { return Cause::claimed; },
                    },
                    command);
}

}  // namespace

Result<Metadata> Metadata::restore(Topics topics, std::vector<Claim> claims, Durables durables,
                                   Groups groups, PatternLimits patterns, Producers producers) {
  Metadata metadata;
  metadata.topics_ = std::move(topics);
  metadata.durables_ = std::move(durables);
  metadata.pattern_limits_ = std::move(patterns);
  metadata.producers_ = std::move(producers);
  for (auto& [name, topic] : metadata.topics_)
    topic.inherited = metadata.pattern_limits_.limits_of(name);
  for (auto& [id, durable] : metadata.durables_) {
    metadata.positions_ += durable.positions.size();
    metadata.set_hold(id, std::exchange(durable.holds, false));
  }
  while (!groups.empty()) metadata.add_group(std::move(groups.extract(groups.begin()).mapped()));
  std::ranges::sort(claims, {}, &Claim::seniority);
  for (Claim& claim : claims) TRY(metadata.open(std::move(claim)));
  return metadata;
}

Result<> Metadata::apply(Index index, const Command& command) {
  const std::optional<Target> target = claims_changed_by(command);
  if (!target) return change(index, command);

  const Ownership& before = ownership_of(*target);
  const Claim* owner = owner_of(before);
  const Index earlier_owner = owner != nullptr ? owner->seniority : Index{0};
  const auto* topic = std::get_if<std::string>(&*target);
  wire::Handover handover{index, topic != nullptr ? end_of(*topic) : Offset{0}, "",
                          owner_name(before), cause_of(command)};
  TRY(change(index, command));
  note_handover(find_or_add(*target), std::move(handover), earlier_owner);
  drop_if_unused(*target);
  return {};
}

Result<> Metadata::change(Index index, const Command& command) {
  if (const ClaimKey* key = subject_of(command); key != nullptr && !claims_.contains(*key))
    return unknown_claim();
  Result<> outcome;
  std::visit(Overloaded{
                 [&](const OpenClaim& c) {
                   const bool must_warm = c.terms.gapless && topic_named(c.terms.topic).last_mark;
                   outcome = open({.key = c.key,
                                   .terms = terms_of(c.terms),
                                   .seniority = index,
                                   .is_warming = must_warm});
                 },
                 [&](const SuspendClaim& c) {
                   Claim& claim = claims_.at(c.key);
                   set_live(claim, false);
                   claim.is_idle = c.cause == Cause::deadline;
                   release_jobs(claim, /*has_died=*/true);
                 },
                 [&](const ReviveClaim& c) { set_live(claims_.at(c.key), true); },
                 [&](const EndClaim& c) { end(claims_.at(c.key)); },
                 [&](const ReadyClaim& c) { claims_.at(c.key).is_warming = false; },
                 [&](const SetStrength& c) {
                   Claim& claim = claims_.at(c.key);
                   claim.terms.strength = c.strength;
                   std::erase(find_or_add(claim.terms.target).ranking, c.key);
                   rank(claim);
                 },
                 [&](const StoreBatch& c) { outcome = store(index, c); },
                 [&](const RefuseBatch& c) { outcome = cache_ack(c.tag, c.status, Offset{}); },
                 [&](const TrimTopics&) {},
                 [&](const SetRetention& c) { set_retention(c); },
                 [&](const DeleteTopic& c) { delete_topic(c.topic); },
                 [&](const MoveDurable& c) { outcome = move_durable(c); },
                 [&](const DeleteDurable& c) { outcome = delete_durable(c); },
                 [&](const HoldDurable& c) { outcome = hold_durable(c); },
                 [&](const SeekDurable& c) { outcome = seek_durable(index, c); },
                 [&](const SetGroup& c) { set_group(c); },
                 [&](const UpdateJobs& c) { outcome = update_jobs(index, c); },
                 [&](const RedriveGroup& c) { outcome = redrive_group(c.group); },
                 [&](const DeleteGroup& c) { outcome = delete_group(c.group); },
                 [&](const AdvanceRelay& c) { outcome = advance_relay(index, c); },
                 [&](const PositionDurable& c) { outcome = position_durable(index, c); },
             },
             command);
  return outcome;
}

void Metadata::note_handover(Ownership& ownership, wire::Handover handover, Index earlier_owner) {
  const Claim* owner = owner_of(ownership);
  if (owner != nullptr) claims_.at(owner->key).is_warming = false;
  if ((owner != nullptr ? owner->seniority : Index{0}) == earlier_owner) return;

  ownership.fencing_token = handover.entry;
  handover.owner = owner_name(ownership);
  std::vector<wire::Handover>& handovers = ownership.handovers;
  if (handovers.size() >= max_handovers) handovers.erase(handovers.begin());
  handovers.push_back(std::move(handover));
}

void Metadata::set_retention(const SetRetention& command) {
  if (!has_wildcard(command.topic)) {
    wire::Retention& own = find_or_add_topic(command.topic).retention;
    own = command.changes.over(own);
    return drop_if_unused(command.topic);
  }
  pattern_limits_.change(command.topic, command.changes);
  ++limits_version_;
  for (auto& [name, topic] : topics_) {
    if (matches(command.topic, name)) topic.inherited = pattern_limits_.limits_of(name);
  }
}

void Metadata::delete_topic(const std::string& name) {
  Topic& topic = find_or_add_topic(name);
  topic.handovers.clear();
  Topic next{Ownership(topic)};
  next.inherited = topic.inherited;
  // A gapless feed that is running goes on from its mark, or a standby would send it all again.
  if (topic.live_claims > 0) next.last_mark = topic.last_mark;
  if (!topic.ranking.empty() && topic.is_relayed()) next.relay_limit = Offset{0};
  topic = std::move(next);
  for (auto& [id, durable] : durables_) positions_ -= durable.positions.erase(name);
  delete_partitions(name);
  drop_if_unused(name);
}

/// This is where a durable subscription's position moves, and it only moves forward.
Result<> Metadata::move_durable(const MoveDurable& command) {
  const std::optional<DurableId> id = DurableId::from_key(command.durable);
  if (!id) return fail(Errc::corrupt, "a command about a malformed durable subscription");
  Durable& durable = durables_[*id];
  durable.told = std::max(durable.told, command.told.value_or(Index{0}));
  auto& positions = durable.positions;
  for (const wire::TopicPosition& position : command.positions) {
    if (position.generation != generation_of(position.topic) || position.next == Offset{0})
      continue;
    positions_ += positions.contains(position.topic) ? 0U : 1U;
    positions[position.topic] = std::max(positions[position.topic], position.next);
  }
  return {};
}

Result<> Metadata::position_durable(Index index, const PositionDurable& command) {
  const DurableId id = DurableId::from_key(command.durable).value_or(DurableId{});
  const Index told = durables_.contains(id) ? Index{0} : index;
  TRY(move_durable({command.durable, command.positions, told}));
  durables_.at(id).unpositioned = command.rest;
  return {};
}

Result<> Metadata::advance_relay(Index index, const AdvanceRelay& command) {
  const auto found = topics_.find(command.topic);
  if (found == topics_.end() || !found->second.is_relayed() || command.end < found->second.end ||
      command.limit < command.end)
    return fail(Errc::corrupt, "offsets that do not continue a relayed topic");
  Topic& topic = found->second;
  if (topic.end == Offset{0} && command.end > Offset{0}) topic.generation = Generation{raw(index)};
  topic.end = command.end;
  topic.relay_limit = command.limit;
  return {};
}

Result<> Metadata::delete_durable(const DeleteDurable& command) {
  const DurableId id = DurableId::from_key(command.durable).value_or(DurableId{});
  if (!ownership_of(id).ranking.empty())
    return fail(Errc::corrupt, "the deletion of a durable subscription that has claims");
  set_hold(id, false);
  if (const auto gone = durables_.extract(id)) positions_ -= gone.mapped().positions.size();
  return {};
}

Result<> Metadata::hold_durable(const HoldDurable& command) {
  const DurableId id = DurableId::from_key(command.durable).value_or(DurableId{});
  if (!durables_.contains(id)) return unknown_durable();
  set_hold(id, command.holds);
  return {};
}

void Metadata::set_hold(const DurableId& id, bool holds) {
  const auto durable = durables_.find(id);
  if (durable == durables_.end() || std::exchange(durable->second.holds, holds) == holds) return;
  list_hold(id.pattern, id, holds);
}

Result<> Metadata::seek_durable(Index index, const SeekDurable& command) {
  const auto found = durables_.find(DurableId::from_key(command.durable).value_or(DurableId{}));
  if (found == durables_.end()) return unknown_durable();
  found->second.sought_at = index;
  found->second.unpositioned.reset();
  limits_version_ += found->second.holds ? 1U : 0U;
  positions_ -= std::exchange(found->second.positions, {}).size();
  return move_durable({command.durable, command.positions, index});
}

Result<> Metadata::open(Claim claim) {
  if (claims_.contains(claim.key)) return fail(Errc::corrupt, "a claim that is opened twice");
  const Terms& terms = claim.terms;
  const bool is_plain = !terms.gapless && !claim.is_warming && terms.deadline == 0s;
  const Group* group = terms.group() != nullptr ? find_group(terms.group()->name) : nullptr;
  const bool suits = terms.kind == wire::ClaimKind::durable ? terms.durable() != nullptr && is_plain
                     : terms.kind == wire::ClaimKind::worker
                         ? group != nullptr && group->id() == *terms.group() && is_plain
                         : terms.topic() != nullptr;
  if (!suits) return fail(Errc::corrupt, "a claim whose terms do not suit its target");
  rank(claim);
  if (claim.live) count_live(claim, true);
  ++claim_counts_[claim.key.session];
  claims_.emplace(ClaimKey(claim.key), std::move(claim));
  return {};
}

void Metadata::rank(const Claim& claim) {
  std::vector<ClaimKey>& ranking = find_or_add(claim.terms.target).ranking;
  const auto is_better = [&](ClaimKey key) { return ranks_before(claims_.at(key), claim); };
  ranking.insert(std::ranges::partition_point(ranking, is_better), claim.key);
}

void Metadata::count_live(const Claim& claim, bool live) {
  Ownership& ownership = find_or_add(claim.terms.target);
  ownership.live_claims = live ? ownership.live_claims + 1 : ownership.live_claims - 1;
  if (!live) return;
  ownership.kind = claim.terms.kind;
  if (claim.terms.topic() == nullptr) return;
  Topic& topic = topics_[*claim.terms.topic()];
  topic.relay_limit =
      claim.terms.relays ? std::optional(topic.relay_limit.value_or(topic.end)) : std::nullopt;
}

void Metadata::set_live(Claim& claim, bool live) {
  claim.is_idle = false;
  if (std::exchange(claim.live, live) != live) count_live(claim, live);
}

void Metadata::end(Claim& claim) {
  const ClaimKey key = claim.key;
  set_live(claim, false);
  release_jobs(claim, /*has_died=*/false);
  std::erase(find_or_add(claim.terms.target).ranking, key);
  if (--claim_counts_.at(key.session) == 0) claim_counts_.erase(key.session);
  claims_.erase(key);
}

Ownership& Metadata::find_or_add(const Target& target) {
  if (const auto* durable = std::get_if<DurableId>(&target)) return durables_[*durable];
  if (const auto* group = std::get_if<GroupId>(&target)) return groups_.at(group->name);
  return find_or_add_topic(std::get<std::string>(target));
}

Topic& Metadata::find_or_add_topic(const std::string& name) {
  const auto [topic, is_new] = topics_.try_emplace(name);
  if (is_new) topic->second.inherited = pattern_limits_.limits_of(name);
  return topic->second;
}

void Metadata::drop_if_unused(const Target& target) {
  if (!ownership_of(target).ranking.empty()) return;
  const auto* name = std::get_if<std::string>(&target);
  if (name == nullptr) {
    find_or_add(target) = {};  // It keeps its positions until it is deleted.
    return;
  }
  if (end_of(*name) == Offset{0} && !topic_named(*name).retention.is_set()) topics_.erase(*name);
}

Result<> Metadata::store(Index index, const StoreBatch& command) {
  if (command.jobs) find_or_add_topic(command.topic);
  const auto topic = topics_.find(command.topic);
  if (topic == topics_.end() || topic->second.end != command.first_offset ||
      topic->second.is_relayed() || command.last_key.value_or(0) >= command.count) {
    return fail(Errc::corrupt, "a batch that does not continue its topic");
  }
  TRY(command.jobs ? update_jobs(index, *command.jobs)
                   : cache_ack(command.tag, wire::PublishStatus::committed, command.first_offset));
  if (command.first_offset == Offset{0}) topic->second.generation = Generation{raw(index)};
  topic->second.end = command.first_offset + command.count;
  topic->second.stored_bytes += command.batch.size();
  if (command.last_mark) topic->second.last_mark = command.last_mark;
  if (command.once) producers_.note_stored(command.topic, *command.once);
  return {};
}

Result<> Metadata::cache_ack(const BatchTag& tag, wire::PublishStatus status, Offset first_offset) {
  const auto found = claims_.find(tag.key);
  if (found == claims_.end()) return unknown_claim();
  Claim& claim = found->second;
  std::erase_if(claim.acks,
                [&](const CachedAck& kept) { return kept.sequence < tag.lowest_awaited; });
  claim.acks.push_back({tag.sequence, status, first_offset});
  claim.next_sequence = tag.sequence + 1;
  return {};
}

const Claim* Metadata::find(ClaimKey key) const {
  const auto claim = claims_.find(key);
  return claim == claims_.end() ? nullptr : &claim->second;
}

std::vector<ClaimKey> Metadata::claims_of(SessionId session) const {
  std::vector<const Claim*> claims;
  for (auto claim = claims_.lower_bound(ClaimKey{session, HandleId{0}});
       claim != claims_.end() && claim->first.session == session; ++claim) {
    claims.push_back(&claim->second);
  }
  std::ranges::sort(claims, ranks_before,
                    [](const Claim* claim) -> const Claim& { return *claim; });
  std::vector<ClaimKey> keys(claims.size());
  std::ranges::transform(claims, keys.begin(), &Claim::key);
  return keys;
}

Offset Metadata::acknowledged(const DurableId& durable, const std::string& topic) const {
  const auto found = durables_.find(durable);
  if (found == durables_.end()) return Offset{0};
  const auto position = found->second.positions.find(topic);
  return position == found->second.positions.end() ? Offset{0} : position->second;
}

wire::Retention Metadata::limits_of(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? pattern_limits_.limits_of(topic) : found->second.limits();
}

std::size_t Metadata::count_claims_of(SessionId session) const {
  const auto found = claim_counts_.find(session);
  return found == claim_counts_.end() ? 0 : found->second;
}

const Topic& Metadata::topic_named(std::string_view name) const {
  static const Topic none;
  const auto found = topics_.find(name);
  return found == topics_.end() ? none : found->second;
}

const Ownership& Metadata::ownership_of(const Target& target) const {
  static const Ownership none;
  if (const auto* topic = std::get_if<std::string>(&target)) return topic_named(*topic);
  if (const auto* id = std::get_if<GroupId>(&target)) {
    const Group* group = find_group(id->name);
    return group == nullptr ? none : *group;
  }
  const auto found = durables_.find(std::get<DurableId>(target));
  return found == durables_.end() ? none : found->second;
}

const Claim* Metadata::owner_of(const Ownership& ownership) const {
  if (ownership.live_claims == 0 || ownership.is_shared()) return nullptr;
  const Claim* best_warming = nullptr;
  for (const ClaimKey key : ownership.ranking) {
    const Claim& claim = claims_.at(key);
    if (claim.live && !claim.is_warming) return &claim;
    if (claim.live && best_warming == nullptr) best_warming = &claim;
  }
  return best_warming;
}

bool Metadata::owns(const Claim& claim) const {
  return claim.live &&
         (claim.terms.is_shared() || owner_of(ownership_of(claim.terms.target)) == &claim);
}

std::string Metadata::owner_name(const Ownership& ownership) const {
  const Claim* owner = owner_of(ownership);
  return owner == nullptr ? "" : owner->terms.publisher;
}

std::optional<Target> Metadata::claims_changed_by(const Command& command) const {
  if (const auto* open = std::get_if<OpenClaim>(&command)) return target_of(open->terms.topic);
  const ClaimKey* key = subject_of(command);
  const Claim* claim = key != nullptr ? find(*key) : nullptr;
  return claim == nullptr ? std::nullopt : std::optional(claim->terms.target);
}

}  // namespace tanist::topics
