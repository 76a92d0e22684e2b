#include "broker/node/claim_service.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"

namespace tanist::node {

ClaimService::ClaimService(const topics::Limits& limits, Proposer& proposer, Sessions& sessions,
                           RelayOffsets& relay_offsets)
    : limits_(limits), proposer_(proposer), sessions_(sessions), relay_offsets_(relay_offsets) {
  for (const auto& [key, claim] : pending_.claims()) timers_.watch(claim);
}

wire::ClaimStatus ClaimService::status_of(const topics::Claim& claim) const {
  const std::string* name = claim.terms.topic();
  const topics::Topic* topic = name != nullptr ? &pending_.topic_named(*name) : nullptr;
  const topics::Ownership& ownership =
      topic != nullptr ? *topic : pending_.ownership_of(claim.terms.target);
  wire::ClaimStatus status{claim.key.handle,
                           pending_.owns(claim),
                           pending_.owner_name(ownership),
                           claim.terms.strength,
                           ownership.fencing_token,
                           topic != nullptr ? topic->last_mark : std::nullopt};
  if (claim.terms.relays && status.owns) status.relay_end = relay_offsets_.end_of(*name);
  return status;
}

void ClaimService::claim(Session& session, const wire::Claim& request,
                         const std::function<Result<>(const topics::Terms&)>& prepare) {
  const topics::ClaimKey key{session.id, request.publisher};
  const auto reply = [&](wire::Reply said) {
    proposer_.reply_on_commit(session, std::move(said), wire::cost_of({}));
  };
  if (const topics::Claim* known = pending_.find(key)) {
    if (known->terms.relays && pending_.owns(*known))
      relay_offsets_.resume(*known, request.relayed);
  } else {
    if (request.resume) return reply(wire::ClaimEnded{request.publisher});
    const topics::Terms terms = topics::terms_of(request.terms);
    // Permission first, since another refusal would tell of the topic.
    const Result<> allowed = session.rights->check_strength(terms, terms.strength);
    const auto open =
        allowed ? topics::validate_claim(pending_, limits_, key, request.terms) : allowed.error();
    if (!open) return reply(wire::refusal_of(request.publisher, open.error()));
    if (const Result<> ready = prepare(terms); !ready)
      return reply(wire::refusal_of(request.publisher, ready.error()));
    change(*open);
    timers_.watch(*pending_.find(key));
    session.next_review = std::min(session.next_review, request.terms.lease);
  }
  reply(status_of(*pending_.find(key)));
}

void ClaimService::release(Session& session, const wire::Release& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  if (pending_.find(key) != nullptr) change(topics::EndClaim{key, topics::Cause::closed});
  proposer_.reply_on_commit(session, wire::ClaimEnded{request.publisher}, wire::cost_of({}));
}

Result<> ClaimService::set_strength(const Session& session, const wire::AskSetStrength& request) {
  std::vector<topics::ClaimKey> keys{{session.id, request.publisher}};
  if (request.publisher == HandleId{}) {
    TRY(session.rights->check_administer(request.topic));
    keys = pending_.topic_named(request.topic).ranking;
    std::erase_if(keys,
                  [&](auto key) { return pending_.find(key)->terms.publisher != request.name; });
    if (keys.empty())
      return fail(Errc::refused, "{} has no publisher named {}", quote(request.topic),
                  quote(request.name));
  }
  std::erase_if(keys, [&](auto key) { return pending_.find(key) == nullptr; });
  for (const topics::ClaimKey key : keys) {
    // The claim's own key sets the limit. One that is yet to connect meets it when it does.
    const Session* holder = sessions_.find(key.session);
    if (holder == nullptr || !holder->rights) continue;
    const Result<> allowed =
        holder->rights->check_strength(pending_.find(key)->terms, request.strength);
    if (!allowed) send_status(key);  // Its client may have taken the change for granted.
    TRY(allowed);
  }
  for (const topics::ClaimKey key : keys) {
    if (pending_.find(key)->terms.strength == request.strength) continue;
    change_and_tell(key, topics::SetStrength{key, request.strength});
  }
  announce_owners();  // So that the asker knows its role by the time that it has the answer.
  return {};
}

void ClaimService::suspend(Session& session, Duration silence, topics::Cause cause) {
  session.next_review = limits_.session_timeout;
  // The best last, so that a topic does not pass through the hands of the client's other claims.
  const std::vector<topics::ClaimKey> keys = pending_.claims_of(session.id);
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    const topics::Claim& claim = *pending_.find(*key);
    if (claim.live && claim.terms.lease <= silence) change(topics::SuspendClaim{*key, cause});
    if (claim.live) session.next_review = std::min(session.next_review, claim.terms.lease);
    session.lapsed = session.lapsed || claim.revives_when_heard();
  }
}

void ClaimService::revive(Session& session) {
  session.lapsed = false;
  session.next_review = Duration::zero();
  for (const topics::ClaimKey key : pending_.claims_of(session.id)) {
    const topics::Claim& claim = *pending_.find(key);
    if (!claim.revives_when_heard()) continue;
    change_and_tell(key, topics::validate_revival(pending_, claim));
  }
}

void ClaimService::expire(const Session& session) {
  for (const topics::ClaimKey key : pending_.claims_of(session.id)) {
    change(topics::EndClaim{key, topics::Cause::expired});
  }
}

void ClaimService::enforce_rights(Session& session) {
  if (session.rights == Rights::all()) return;
  for (const topics::ClaimKey key : pending_.claims_of(session.id)) {
    const topics::Terms& terms = pending_.find(key)->terms;
    Result<std::int32_t> highest = session.rights->check_claim(terms);
    if (const topics::GroupId* id = terms.group(); id != nullptr && highest) {
      const std::string& dead_letter = pending_.find_group(id->name)->settings().dead_letter;
      if (const Result<> allowed = session.rights->check_dead_letters(dead_letter); !allowed)
        highest = allowed.error();
    }
    if (!highest) {
      forbid(key, highest.error());
    } else if (terms.strength > *highest) {
      change_and_tell(key, topics::SetStrength{key, *highest});
    }
  }
}

void ClaimService::forbid(topics::ClaimKey key, const Error& why) {
  change(topics::EndClaim{key, topics::Cause::forbidden});
  proposer_.reply_on_commit(*sessions_.find(key.session), wire::refusal_of(key.handle, why));
}

void ClaimService::tick(Instant now) {
  for (const topics::Command& command : timers_.review(pending_, sessions_, now)) change(command);
}

void ClaimService::change(const topics::Command& command) {
  const topics::Target target = pending_.claims_changed_by(command).value_or("");
  const auto* topic = std::get_if<std::string>(&target);
  if (topic != nullptr) relay_offsets_.record_end(*topic);
  proposer_.propose(command);
  if (pending_.ownership_of(target).fencing_token == proposer_.last_index())
    handed_over_.insert(target);
  if (topic != nullptr) relay_offsets_.release_if_unused(*topic);
}

void ClaimService::change_and_tell(topics::ClaimKey key, const topics::Command& command) {
  change(command);
  send_status(key);
}

void ClaimService::announce_owners() {
  for (const topics::Target& target : std::exchange(handed_over_, {})) {
    for (const topics::ClaimKey key : pending_.ownership_of(target).ranking) send_status(key);
  }
}

void ClaimService::send_status(topics::ClaimKey key) {
  Session* session = sessions_.find(key.session);
  if (session == nullptr) return;
  const topics::Claim* claim = pending_.find(key);
  proposer_.reply_on_commit(
      *session, claim != nullptr ? wire::Reply(status_of(*claim)) : wire::ClaimEnded{key.handle});
}

}  // namespace tanist::node
