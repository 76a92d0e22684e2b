#include "broker/node/durable_service.hpp"

#include "coordination/base/text.hpp"

namespace tanist::node {
namespace {

Error no_such_durable(const std::string& name) {
  return fail(Errc::refused, "there is no durable subscription named {}", quote(name));
}

/// A hold can stop a feed, and so can moving one back.
Result<> check_may_change_hold(const Rights& rights, const std::string& pattern) {
  return rights.check_administer(pattern) ? Result<>() : rights.check_hold(pattern);
}

}  // namespace

DurableService::DurableService(const topics::Limits& limits, const topics::State& state,
                               Proposer& proposer, ClaimService& claims)
    : limits_(limits), state_(state), proposer_(proposer), claims_(claims) {
  for (const auto& [id, durable] : pending_.durables()) {
    if (durable.unpositioned) unpositioned_.push_back(id);
  }
}

history::Seek DurableService::seek_for(const Rights& rights, const wire::Claim& request) const {
  if (!wire::needs_search(request.start.kind) || request.resume ||
      !wire::check_terms(request.terms))
    return {};
  const history::Seek::Targets targets = history::Seek::targets_of(request.start);
  if (const auto group = topics::GroupId::from_key(request.terms.topic)) {
    if (pending_.groups().contains(group->name) || !rights.check_work(group->pattern)) return {};
    return {group->pattern, targets};
  }
  const auto id = topics::DurableId::from_key(request.terms.topic);
  if (!id || pending_.durables().contains(*id) || !rights.check_subscribe(id->pattern)) return {};
  return {id->pattern, targets};
}

history::Seek DurableService::seek_for(const Rights& rights,
                                       const wire::AskSeekDurable& request) const {
  const Result<Ids> ids = find(rights, request.name);
  if (!ids || ids->empty()) return {};
  return {ids->size() == 1 ? ids->front().pattern : history::Seek::every_topic,
          history::Seek::targets_of(request.start)};
}

Result<std::vector<wire::TopicPosition>> DurableService::positions_at(
    const std::string& pattern, wire::Start start, const history::Seek& seek) const {
  std::vector<wire::TopicPosition> positions;
  std::size_t bytes = 0;
  for (const std::string& topic : state_.topics_matching(pattern)) {
    bytes += wire::bytes_of_opening(topic);
    if (bytes > wire::max_list_bytes) return wire::too_many_positions();
    positions.push_back(seek.opening_of(state_, topic, start, limits_.retention).position);
  }
  return positions;
}

Result<> DurableService::prepare(const Rights& rights, const topics::DurableId& id,
                                 const wire::Claim& request, const history::Seek& seek) {
  TRY(topics::check_start(request.start, proposer_.level()));
  const bool holds = request.holds.value_or(false);
  if (holds) {
    TRY(rights.check_hold(id.pattern));
    TRY(validate_hold(pending_, id, proposer_.level()));
  }
  // A hold would meanwhile hold everything, and the next leader could not go on with a seek. Near
  // the limit of positions, each must be counted before the next claim is let in.
  const std::size_t most_positions =
      pending_.count_positions() + (unpositioned_.size() + 1) * pending_.topics().size();
  const bool goes_in_slices = most_positions <= limits_.max_positions() &&
                              has_wildcard(id.pattern) && proposer_.level() > Level::one &&
                              !holds && !wire::needs_search(request.start.kind);
  if (!pending_.durables().contains(id) && goes_in_slices) {
    position(id, {request.start, ""});
  } else if (!pending_.durables().contains(id)) {
    auto positions = positions_at(id.pattern, request.start, seek);
    TRY(positions);
    proposer_.propose(topics::MoveDurable{id.key(), std::move(*positions), state_.applied()});
  }
  if (holds && !pending_.durables().at(id).holds)
    proposer_.propose(topics::HoldDurable{id.key(), true});
  return {};
}

void DurableService::position(const topics::DurableId& id, topics::Unpositioned rest) {
  topics::PositionDurable command{id.key()};
  topics::TopicScan scan(id.pattern, rest.after);
  std::size_t steps = limits_.slice_topics;
  const bool is_done = scan.advance(state_, steps, [&](const std::string& topic) {
    command.positions.push_back(state_.opening_of(topic, rest.start, limits_.retention).position);
  });
  if (!is_done) {
    command.rest = {rest.start, scan.after()};
    unpositioned_.push_back(id);
  }
  proposer_.propose(command);
}

void DurableService::go_on_positioning() {
  if (unpositioned_.empty()) return;
  const auto durable = pending_.durables().find(unpositioned_.front());
  unpositioned_.pop_front();
  if (durable != pending_.durables().end() && durable->second.unpositioned)
    position(durable->first, *durable->second.unpositioned);
}

void DurableService::acknowledge(Session& session, const wire::Acknowledge& request) {
  const topics::Claim* claim = pending_.find({session.id, request.subscription});
  const topics::DurableId* id = claim != nullptr ? claim->terms.durable() : nullptr;
  // Offsets of another branch of history would skip messages that nobody has handled (P3), and
  // those from before a seek would undo it.
  const auto is_outdated = [&](const wire::Lineage& lineage) {
    return state_.last_shared_with(lineage) < lineage.seen ||
           lineage.seen < pending_.durables().at(*id).sought_at;
  };
  if (id != nullptr && !(request.lineage && is_outdated(*request.lineage))) {
    topics::MoveDurable move = validate_acknowledgement(pending_, limits_, *id, request.positions);
    if (request.told) move.told = std::min(*request.told, state_.applied());
    if (!move.positions.empty() || move.told) proposer_.propose(move);
  }
  proposer_.reply_on_commit(session, wire::Acknowledged{request.subscription}, wire::cost_of({}));
}

Result<DurableService::Ids> DurableService::find(const Rights& rights,
                                                 const std::string& name) const {
  Ids ids;
  std::optional<Error> refusal;
  for (auto next = pending_.durables().lower_bound({name, ""});
       next != pending_.durables().end() && next->first.name == name; ++next) {
    const auto& [id, durable] = *next;
    if (!rights.may_see(id.pattern)) continue;  // The same name there is somebody else's.
    const Result<> allowed = durable.holds ? check_may_change_hold(rights, id.pattern)
                             : rights.check_administer(id.pattern)
                                 ? Result<>()
                                 : rights.check_subscribe(id.pattern);
    allowed ? ids.push_back(id) : void(refusal = allowed.error());
  }
  if (ids.empty() && refusal) return *refusal;
  return ids;
}

Result<> DurableService::check_unused(const Ids& ids) const {
  for (const topics::DurableId& id : ids) {
    if (const topics::Claim* owner = pending_.owner_of(pending_.ownership_of(id))) {
      return fail(Errc::refused, "the durable subscription {} is in use by {}", quote(id.name),
                  quote(owner->terms.publisher));
    }
  }
  return {};
}

void DurableService::end_claims(const topics::DurableId& id) {
  for (const topics::ClaimKey key : std::vector(pending_.ownership_of(id).ranking))
    claims_.change_and_tell(key, topics::EndClaim{key, topics::Cause::closed});
}

Result<> DurableService::remove(const Rights& rights, const std::string& name) {
  const Result<Ids> ids = find(rights, name);
  TRY(ids);
  TRY(check_unused(*ids));
  for (const topics::DurableId& id : *ids) {
    end_claims(id);
    proposer_.propose(topics::DeleteDurable{id.key()});
  }
  return {};
}

Result<> DurableService::seek(const Rights& rights, const wire::AskSeekDurable& request,
                              const history::Seek& seek) {
  if (proposer_.level() == Level::one) return topics::needs_level_two("seeks");
  const Result<Ids> ids = find(rights, request.name);
  TRY(ids);
  if (ids->empty()) return no_such_durable(request.name);
  TRY(check_unused(*ids));
  std::vector<topics::SeekDurable> commands;
  std::size_t count = pending_.count_positions();
  for (const topics::DurableId& id : *ids) {
    auto positions = positions_at(id.pattern, request.start, seek);
    TRY(positions);
    count = count - pending_.durables().at(id).positions.size() + positions->size();
    if (count > std::max(limits_.max_positions(), pending_.count_positions()))
      return topics::too_many_durable_positions(limits_);
    commands.push_back({id.key(), std::move(*positions)});
  }
  for (const topics::DurableId& id : *ids) end_claims(id);
  for (const topics::SeekDurable& command : commands) proposer_.propose(command);
  return {};
}

Result<> DurableService::release(const Rights& rights, const std::string& name) {
  const Result<Ids> ids = find(rights, name);
  TRY(ids);
  if (ids->empty()) return no_such_durable(name);
  for (const topics::DurableId& id : *ids) {
    if (pending_.durables().at(id).holds) proposer_.propose(topics::HoldDurable{id.key(), false});
  }
  return {};
}

}  // namespace tanist::node
