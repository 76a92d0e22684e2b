#include "broker/node/claim_desk.hpp"

#include <algorithm>

namespace tanist::node {

ClaimDesk::ClaimDesk(topics::Ledger tip, Index tip_index, const topics::Limits& limits,
                     replication::Leader& leader, Sessions& sessions)
    : tip_(std::move(tip)),
      tip_index_(tip_index),
      limits_(limits),
      leader_(leader),
      sessions_(sessions) {}

void ClaimDesk::claim(Session& session, const wire::Claim& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  const std::size_t cost = wire::cost_of({});
  if (tip_.find(key) == nullptr) {
    if (request.resume) return hold(session, wire::ClaimEnded{request.publisher}, cost);
    const auto open = topics::judge_claim(tip_, limits_, key, request.terms);
    if (!open) return hold(session, wire::Refusal{request.publisher, open.error().message}, cost);
    change_claims(*open);
    session.next_review = std::min(session.next_review, request.terms.lease);
  }
  hold(session, standing_of(*tip_.find(key)), cost);
  // It may have been told of an owner that is gone again by the next announcement.
  const auto changed = earlier_owners_.find(tip_.find(key)->terms.topic);
  if (changed != earlier_owners_.end() && changed->second != owner_of(changed->first))
    changed->second = Index{UINT64_MAX};
}

void ClaimDesk::release(Session& session, const wire::Release& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  if (tip_.find(key) != nullptr) change_claims(topics::EndClaim{key, topics::Cause::closed});
  hold(session, wire::ClaimEnded{request.publisher}, wire::cost_of({}));
}

Result<> ClaimDesk::publish(Session& session, const wire::Publish& request, WallTime now) {
  const topics::Claim* claim = tip_.find({session.id, request.publisher});
  if (claim == nullptr) return {};  // Its `ClaimEnded` is on the way.
  announce_owners();  // A publisher learns its role before the verdicts that follow from it.
  const auto command =
      topics::judge_batch(tip_, limits_, *claim, request, {now, leader_.has_room()});
  TRY(command);
  if (*command) propose(**command);

  const auto kept =
      std::ranges::find(claim->verdicts, request.sequence, &topics::KeptVerdict::sequence);
  if (kept == claim->verdicts.end()) {
    return fail(Errc::corrupt, "batch {} comes again after it was given up", request.sequence);
  }
  hold(session, wire::Verdict{request.publisher, kept->sequence, kept->ruling, kept->first_offset},
       wire::cost_of(request.batch));
  return {};
}

void ClaimDesk::set_retention(Session& session, HandleId query,
                              const wire::AskSetRetention& request) {
  const auto command = topics::judge_retention(tip_, limits_, request);
  if (!command)
    return hold(session, wire::Refusal{query, command.error().message}, wire::cost_of({}));
  propose(*command);
  hold(session, wire::Answer{query, wire::Done{}}, wire::cost_of({}));
}

void ClaimDesk::delete_topic(Session& session, HandleId query, const wire::AskDelete& request) {
  if (tip_.topics().contains(request.topic) &&
      tip_.generation_of(request.topic) == request.generation) {
    propose(topics::DeleteTopic{request.topic});
  }
  hold(session, wire::Answer{query, wire::Done{}}, wire::cost_of({}));
}

Index ClaimDesk::trim(const std::vector<topics::Trim>& trims) {
  constexpr std::size_t trims_per_entry = 512;
  topics::TrimTopics command;
  for (const topics::Trim& trim : trims) {
    command.trims.push_back(trim);
    if (command.trims.size() == trims_per_entry || &trim == &trims.back())
      propose(std::exchange(command, {}));
  }
  return tip_index_;
}

void ClaimDesk::suspend(Session& session, Duration silence, topics::Cause cause) {
  session.next_review = limits_.session_timeout;
  for (const topics::ClaimKey key : tip_.claims_of(session.id)) {
    const topics::Claim& claim = *tip_.find(key);
    if (claim.live && claim.terms.lease <= silence) change_claims(topics::SuspendClaim{key, cause});
    if (claim.live) session.next_review = std::min(session.next_review, claim.terms.lease);
    session.lapsed = session.lapsed || !claim.live;
  }
}

void ClaimDesk::revive(Session& session) {
  session.lapsed = false;
  session.next_review = Duration::zero();
  for (const topics::ClaimKey key : tip_.claims_of(session.id)) {
    if (tip_.find(key)->live) continue;
    change_claims(topics::judge_revival(tip_, *tip_.find(key)));
    const topics::Claim* revived = tip_.find(key);
    if (revived == nullptr) hold(session, wire::ClaimEnded{key.publisher});
    // A shared claim has its role back, although no owner changes.
    if (revived != nullptr && revived->terms.shared)
      hold(session, wire::Standing{key.publisher, true, ""});
  }
}

void ClaimDesk::expire(const Session& session) {
  for (const topics::ClaimKey key : tip_.claims_of(session.id)) {
    change_claims(topics::EndClaim{key, topics::Cause::expired});
  }
}

void ClaimDesk::propose(const topics::Command& command) {
  tip_index_ = leader_.propose(topics::encode(command));
  CHECK(tip_.apply(tip_index_, command));
}

void ClaimDesk::change_claims(const topics::Command& command) {
  const std::string topic = tip_.claims_changed_by(command).value_or("");
  if (!earlier_owners_.contains(topic)) earlier_owners_[topic] = owner_of(topic);
  propose(command);
}

Index ClaimDesk::owner_of(const std::string& topic) const {
  const topics::Claim* best = tip_.best_live_claim(topic);
  return best == nullptr || best->terms.shared ? Index{0} : best->seniority;
}

void ClaimDesk::announce_owners() {
  for (const auto& [topic, before] : std::exchange(earlier_owners_, {})) {
    const Index owner = owner_of(topic);
    if (owner == before || !tip_.topics().contains(topic)) continue;
    const std::string name = tip_.owner_name(topic);
    for (const topics::ClaimKey key : tip_.topics().at(topic).ranking) {
      const topics::Claim& claim = *tip_.find(key);
      const bool owns = claim.live && (claim.terms.shared || claim.seniority == owner);
      if (Session* session = sessions_.find(key.session))
        hold(*session, wire::Standing{key.publisher, owns, name});
    }
  }
}

wire::Standing ClaimDesk::standing_of(const topics::Claim& claim) const {
  return {claim.key.publisher, tip_.owns(claim), tip_.owner_name(claim.terms.topic)};
}

void ClaimDesk::hold(Session& session, wire::Reply reply, std::size_t cost) {
  if (!session.connection) return;
  session.unanswered_bytes += cost;
  held_.push_back({tip_index_, {*session.connection, std::move(reply)}, cost});
}

void ClaimDesk::answer_up_to(Index applied, std::vector<delivery::ClientSend>& out) {
  announce_owners();
  for (; !held_.empty() && held_.front().until <= applied; held_.pop_front()) {
    Held& held = held_.front();
    if (Session* session = sessions_.find(held.answer.to)) {
      session->unanswered_bytes -= held.cost;
      out.push_back(std::move(held.answer));
    }
  }
}

}  // namespace tanist::node
