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
}

void ClaimDesk::release(Session& session, const wire::Release& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  if (tip_.find(key) != nullptr) change_claims(topics::EndClaim{key, topics::Cause::closed});
  hold(session, wire::ClaimEnded{request.publisher}, wire::cost_of({}));
}

Result<> ClaimDesk::publish(Session& session, const wire::Publish& request) {
  const topics::Claim* claim = tip_.find({session.id, request.publisher});
  if (claim == nullptr) return {};  // Its `ClaimEnded` is on the way.
  const auto command = topics::judge_batch(tip_, limits_, *claim, request);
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
    // Even if the topic stays in the same hands, a shared claim has its role back.
    const topics::Claim* revived = tip_.find(key);
    hold(session,
         revived != nullptr ? wire::Reply(standing_of(*revived)) : wire::ClaimEnded{key.publisher});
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
  const auto owner = [&] {
    const topics::Claim* best = tip_.best_live_claim(topic);
    return best == nullptr || best->terms.shared ? Index{0} : best->seniority;
  };
  const Index before = owner();
  propose(command);
  if (owner() == before || !tip_.topics().contains(topic)) return;
  for (const topics::ClaimKey key : tip_.topics().at(topic).ranking) {
    if (Session* session = sessions_.find(key.session))
      hold(*session, standing_of(*tip_.find(key)));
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
  for (; !held_.empty() && held_.front().until <= applied; held_.pop_front()) {
    Held& held = held_.front();
    if (Session* session = sessions_.find(held.answer.to)) {
      session->unanswered_bytes -= held.cost;
      out.push_back(std::move(held.answer));
    }
  }
}

}  // namespace tanist::node
