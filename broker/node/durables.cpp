#include "broker/node/durables.hpp"

#include "coordination/base/text.hpp"

namespace tanist::node {

Result<> create_durable(Proposer& proposer, const topics::State& state,
                        const topics::Limits& limits, const topics::DurableId& id,
                        wire::Start start) {
  if (proposer.pending().durables().contains(id)) return {};
  topics::MoveDurable command{id.key(), {}, state.applied()};
  std::size_t bytes = 0;
  for (const std::string& topic : state.topics_matching(id.pattern)) {
    bytes += wire::bytes_of_opening(topic);
    if (bytes > wire::max_list_bytes) return wire::too_many_positions();
    command.positions.push_back(state.opening_of(topic, start, limits.retention).position);
  }
  proposer.propose(command);
  return {};
}

void acknowledge_durable(Proposer& proposer, const topics::State& state,
                         const topics::Limits& limits, Session& session,
                         const wire::Acknowledge& request) {
  const topics::Metadata& pending = proposer.pending();
  const topics::Claim* claim = pending.find({session.id, request.subscription});
  // Offsets of another branch of history would skip messages that nobody has handled (P3).
  const bool has_forked =
      request.lineage && state.last_shared_with(*request.lineage) < request.lineage->seen;
  if (claim != nullptr && claim->terms.durable() != nullptr && !has_forked) {
    topics::MoveDurable move =
        validate_acknowledgement(pending, limits, *claim->terms.durable(), request.positions);
    if (request.told) move.told = std::min(*request.told, state.applied());
    if (!move.positions.empty() || move.told) proposer.propose(move);
  }
  proposer.reply_on_commit(session, wire::Acknowledged{request.subscription}, wire::cost_of({}));
}

Result<> delete_durables(Proposer& proposer, ClaimService& claims, const Rights& rights,
                         const std::string& name) {
  const topics::Metadata& pending = proposer.pending();
  std::vector<topics::DurableId> ids;
  Result<> refusal;  // Counts only if the key has no subscription of its own by this name.
  for (auto next = pending.durables().lower_bound({name, ""});
       next != pending.durables().end() && next->first.name == name; ++next) {
    const auto& [id, durable] = *next;
    if (!rights.may_see(id.pattern)) continue;  // The same name there is somebody else's.
    if (const Result<> reads = rights.check_subscribe(id.pattern);
        !reads && !rights.check_administer(id.pattern)) {
      refusal = reads;
      continue;
    }
    if (const topics::Claim* owner = pending.owner_of(durable)) {
      return fail(Errc::refused, "the durable subscription {} is in use by {}", quote(name),
                  quote(owner->terms.publisher));
    }
    ids.push_back(id);
  }
  if (ids.empty()) return refusal;
  for (const topics::DurableId& id : ids) {
    for (const topics::ClaimKey key : std::vector(pending.ownership_of(id).ranking))
      claims.change_and_tell(key, topics::EndClaim{key, topics::Cause::closed});
    proposer.propose(topics::DeleteDurable{id.key()});
  }
  return {};
}

}  // namespace tanist::node
