#include "broker/node/claim_desk.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::node {
namespace {

wire::Standing standing_of(const topics::Ledger& ledger, const topics::Claim& claim) {
  const topics::Topic& topic = ledger.topic_named(claim.terms.topic);
  return {claim.key.handle,     ledger.owns(claim), ledger.owner_name(claim.terms.topic),
          claim.terms.strength, topic.reign,        topic.last_mark};
}

}  // namespace

ClaimDesk::ClaimDesk(const Parts& parts, Sessions& sessions)
    : tip_(parts.state.ledger()),
      tip_index_(parts.state.applied()),
      parts_(parts),
      sessions_(sessions) {
  for (const auto& [key, claim] : tip_.claims()) watch_.watch(claim);
}

void ClaimDesk::claim(Session& session, const wire::Claim& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  const std::size_t cost = wire::cost_of({});
  if (tip_.find(key) == nullptr) {
    if (request.resume) return hold(session, wire::ClaimEnded{request.publisher}, cost);
    // Permission first, since another refusal would tell of the topic.
    const Result<> allowed = session.rights->check_strength(request.terms, request.terms.strength);
    const auto open =
        allowed ? topics::judge_claim(tip_, parts_.limits, key, request.terms) : allowed.error();
    if (!open) return hold(session, wire::refusal_of(request.publisher, open.error()), cost);
    if (request.terms.kind == wire::ClaimKind::durable) {
      if (const Result<> made = open_durable(request.terms.topic, request.start); !made)
        return hold(session, wire::refusal_of(request.publisher, made.error()), cost);
    }
    change_claims(*open);
    watch_.watch(*tip_.find(key));
    session.next_review = std::min(session.next_review, request.terms.lease);
  }
  hold(session, standing_of(tip_, *tip_.find(key)), cost);
}

Result<> ClaimDesk::open_durable(const std::string& seat, wire::Start start) {
  if (tip_.durables().contains(seat)) return {};
  topics::MoveDurable command{seat, {}};
  std::size_t bytes = 0;
  for (const std::string& topic : parts_.state.topics_matching(wire::Seat::named(seat)->pattern)) {
    bytes += wire::bytes_of_opening(topic);
    if (bytes > wire::max_list_bytes) return wire::too_many_places();
    command.places.push_back(parts_.state.opening_of(topic, start, parts_.limits.retention).place);
  }
  propose(command);
  return {};
}

void ClaimDesk::release(Session& session, const wire::Release& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  if (tip_.find(key) != nullptr) change_claims(topics::EndClaim{key, topics::Cause::closed});
  hold(session, wire::ClaimEnded{request.publisher}, wire::cost_of({}));
}

Result<> ClaimDesk::publish(Session& session, const wire::Publish& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  if (tip_.find(key) == nullptr) return {};  // Its `ClaimEnded` is on the way.
  if (const auto change = topics::judge_arrival(tip_, *tip_.find(key), request)) {
    change_claims(*change);
    tell_of(key);
    session.next_review = Duration::zero();
  }
  const topics::Claim* claim = tip_.find(key);
  if (claim == nullptr) return {};

  announce_owners();  // A publisher learns its role before the verdicts that follow from it.
  const auto command = topics::judge_batch(tip_, parts_.limits, *claim, request,
                                           {parts_.wall_time, parts_.leader.has_room()});
  TRY(command);
  if (*command) {
    propose(**command);
    if (const auto* refused = std::get_if<topics::RefuseBatch>(&**command)) {
      parts_.counts.refused_messages.at(raw(refused->ruling)) +=
          wire::BatchReader(request.batch.view()).unread();
    }
  }

  const auto kept =
      std::ranges::find(claim->verdicts, request.sequence, &topics::KeptVerdict::sequence);
  if (kept == claim->verdicts.end()) {
    return fail(Errc::corrupt, "batch {} comes again after it was given up", request.sequence);
  }
  hold(session, wire::Verdict{request.publisher, kept->sequence, kept->ruling, kept->first_offset},
       wire::cost_of(request.batch));
  return {};
}

void ClaimDesk::acknowledge(Session& session, const wire::Acknowledge& request) {
  const topics::Claim* claim = tip_.find({session.id, request.subscription});
  if (claim != nullptr && tip_.durables().contains(claim->terms.topic)) {
    const topics::MoveDurable move =
        judge_acknowledgement(tip_, parts_.limits, *claim, request.places);
    if (!move.places.empty()) propose(move);
  }
  hold(session, wire::Acknowledged{request.subscription}, wire::cost_of({}));
}

bool ClaimDesk::take(Session& session, const wire::Query& query) {
  return std::visit(
      [&](const auto& question) {
        if constexpr (requires { this->serve(session, question); }) {
          const Result<> done = serve(session, question);
          hold(session,
               done ? wire::Reply(wire::Answer{query.query, wire::Done{}})
                    : wire::refusal_of(query.query, done.error()),
               wire::cost_of({}));
          return true;
        }
        return false;
      },
      query.question);
}

Result<> ClaimDesk::serve(const Session& session, const wire::AskSetRetention& request) {
  TRY(session.rights->check_administer(request.topic));
  const auto command = topics::judge_retention(tip_, parts_.limits, request);
  TRY(command);
  propose(*command);
  return {};
}

Result<> ClaimDesk::serve(const Session& session, const wire::AskDelete& request) {
  TRY(session.rights->check_administer(request.topic));
  TRY(check_topic_name(request.topic));
  if (tip_.topics().contains(request.topic) &&
      tip_.generation_of(request.topic) == request.generation) {
    propose(topics::DeleteTopic{request.topic});
  }
  return {};
}

Result<> ClaimDesk::serve(const Session& session, const wire::AskSetStrength& request) {
  std::vector<topics::ClaimKey> keys{{session.id, request.publisher}};
  if (request.publisher == HandleId{}) {
    TRY(session.rights->check_administer(request.topic));
    keys = tip_.topic_named(request.topic).ranking;
    std::erase_if(keys, [&](auto key) { return tip_.find(key)->terms.publisher != request.name; });
    if (keys.empty())
      return fail(Errc::refused, "{} has no publisher named {}", quote(request.topic),
                  quote(request.name));
  }
  std::erase_if(keys, [&](auto key) { return tip_.find(key) == nullptr; });
  for (const topics::ClaimKey key : keys) {
    // The claim's own key sets the limit. One that is yet to connect meets it when it does.
    const Session* holder = sessions_.find(key.session);
    if (holder == nullptr || !holder->rights) continue;
    const Result<> allowed =
        holder->rights->check_strength(tip_.find(key)->terms, request.strength);
    if (!allowed) tell_of(key);  // Its client may have taken the change for granted.
    TRY(allowed);
  }
  for (const topics::ClaimKey key : keys) {
    if (tip_.find(key)->terms.strength == request.strength) continue;
    change_claims(topics::SetStrength{key, request.strength});
    tell_of(key);
  }
  announce_owners();  // So that the asker knows its role by the time that it has the answer.
  return {};
}

Result<> ClaimDesk::serve(const Session& session, const wire::AskDeleteDurable& request) {
  const std::string prefix = wire::Seat{request.name, ""}.name();
  std::vector<std::string> seats;
  Result<> refusal;  // Counts only if the key has no subscription of its own by this name.
  for (auto next = tip_.durables().lower_bound(prefix);
       next != tip_.durables().end() && next->first.starts_with(prefix); ++next) {
    const std::string pattern = next->first.substr(prefix.size());
    if (!session.rights->may_see(pattern)) continue;  // The same name there is somebody else's.
    if (const Result<> reads = session.rights->check_subscribe(pattern);
        !reads && !session.rights->check_administer(pattern)) {
      refusal = reads;
      continue;
    }
    if (const topics::Claim* holder = tip_.owner_of(seats.emplace_back(next->first))) {
      return fail(Errc::refused, "the durable subscription {} is in use by {}", quote(request.name),
                  quote(holder->terms.publisher));
    }
  }
  if (seats.empty()) return refusal;
  for (const std::string& seat : seats) {
    for (const topics::ClaimKey key : std::vector(tip_.topic_named(seat).ranking)) {
      change_claims(topics::EndClaim{key, topics::Cause::closed});
      tell_of(key);
    }
    propose(topics::DeleteDurable{seat});
  }
  return {};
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
  session.next_review = parts_.limits.session_timeout;
  // The best last, so that a topic does not pass through the hands of the client's other claims.
  const std::vector<topics::ClaimKey> keys = tip_.claims_of(session.id);
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    const topics::Claim& claim = *tip_.find(*key);
    if (claim.live && claim.terms.lease <= silence)
      change_claims(topics::SuspendClaim{*key, cause});
    if (claim.live) session.next_review = std::min(session.next_review, claim.terms.lease);
    session.lapsed = session.lapsed || (!claim.live && !claim.is_idle);
  }
}

void ClaimDesk::revive(Session& session) {
  session.lapsed = false;
  session.next_review = Duration::zero();
  for (const topics::ClaimKey key : tip_.claims_of(session.id)) {
    const topics::Claim& claim = *tip_.find(key);
    if (claim.live || claim.is_idle) continue;
    change_claims(topics::judge_revival(tip_, claim));
    tell_of(key);
  }
}

void ClaimDesk::expire(const Session& session) {
  for (const topics::ClaimKey key : tip_.claims_of(session.id)) {
    change_claims(topics::EndClaim{key, topics::Cause::expired});
  }
}

void ClaimDesk::confine(Session& session) {
  for (const topics::ClaimKey key : tip_.claims_of(session.id)) {
    const wire::ClaimTerms& terms = tip_.find(key)->terms;
    const Result<std::int32_t> highest = session.rights->check_claim(terms);
    if (!highest) {
      change_claims(topics::EndClaim{key, topics::Cause::forbidden});
      hold(session, wire::refusal_of(key.handle, highest.error()));
    } else if (terms.strength > *highest) {
      change_claims(topics::SetStrength{key, *highest});
      tell_of(key);
    }
  }
}

void ClaimDesk::tick() {
  for (const topics::Command& command : watch_.review(tip_, sessions_, parts_.now))
    change_claims(command);
}

void ClaimDesk::propose(const topics::Command& command) {
  tip_index_ = parts_.leader.propose(topics::encode(command));
  CHECK(tip_.apply(tip_index_, command));
}

void ClaimDesk::change_claims(const topics::Command& command) {
  const std::string topic = tip_.claims_changed_by(command).value_or("");
  propose(command);
  if (tip_.topic_named(topic).reign == tip_index_) handed_over_.insert(topic);
}

void ClaimDesk::announce_owners() {
  for (const std::string& topic : std::exchange(handed_over_, {})) {
    for (const topics::ClaimKey key : tip_.topic_named(topic).ranking) tell_of(key);
  }
}

void ClaimDesk::tell_of(topics::ClaimKey key) {
  Session* session = sessions_.find(key.session);
  if (session == nullptr) return;
  const topics::Claim* claim = tip_.find(key);
  hold(*session,
       claim != nullptr ? wire::Reply(standing_of(tip_, *claim)) : wire::ClaimEnded{key.handle});
}

void ClaimDesk::hold(Session& session, wire::Reply reply, std::size_t cost) {
  if (!session.connection) return;
  session.unanswered_bytes += cost;
  unanswered_bytes_ += cost;
  held_.push_back({tip_index_, {*session.connection, std::move(reply)}, cost});
}

void ClaimDesk::flush() {
  announce_owners();
  for (; !held_.empty() && held_.front().until <= parts_.state.applied(); held_.pop_front()) {
    Held& held = held_.front();
    unanswered_bytes_ -= held.cost;
    if (Session* session = sessions_.find(held.answer.to)) {
      session->unanswered_bytes -= held.cost;
      parts_.out.replies.push_back(std::move(held.answer));
    }
  }
}

}  // namespace tanist::node
