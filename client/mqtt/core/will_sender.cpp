#include "client/mqtt/core/will_sender.hpp"

#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

/// A dead gateway may leave thousands.
constexpr std::size_t max_attempts = 256;

}  // namespace

void WillSender::Attempt::on_outcome(std::uint64_t, const Outcome& told) {
  outcome = told;
  stage = Stage::answered;
  sender.wake_();
}

void WillSender::advance() {
  std::erase_if(attempts_, [](const auto& each) { return each.second.stage == Stage::settled; });
  const Wills& wills = context_.table.wills();
  for (const ConnectionKey& key : wills.due()) {
    if (attempts_.size() == max_attempts) break;
    const PendingWill& will = wills.all().at(key);
    if (will.gateway == context_.journal.id() && !attempts_.contains(key)) begin(key, will);
  }
  for (auto& [key, attempt] : attempts_) advance(key, attempt);
}

void WillSender::begin(const ConnectionKey& key, const PendingWill& will) {
  std::shared_ptr<TopicClaim> claim = context_.claims.get(will.will.message.topic);
  if (!claim) return;  // It stays due.
  Attempt& attempt = attempts_.try_emplace(key, *this).first->second;
  attempt.message = will.will.message;
  attempt.due_since = will.stage_since;
  if (!claim->terms().is_relayed) attempt.terms.once = {will.producer, Offset{1}};
  attempt.claim = std::move(claim);
}

void WillSender::advance(const ConnectionKey& key, Attempt& attempt) {
  if (attempt.stage == Stage::claiming) {
    if (!attempt.claim->answer()) return attempt.claim->await_answer(attempt);
    attempt.outcome = {Outcome::Kind::refused, *attempt.claim->answer()};
    attempt.stage = attempt.claim->is_refused() ? Stage::answered : Stage::ready;
    if (attempt.stage == Stage::ready && attempt.message.retain) retain(attempt);
  }
  if (attempt.stage == Stage::ready) {
    attempt.stage = Stage::waiting;
    attempt.claim->publish(attempt.message, attempt.terms, attempt, 0);
  }
  if (attempt.stage == Stage::answered) settle(key, attempt);
}

/// A will that has been delayed by a gateway's death replaces nothing that was retained meanwhile.
void WillSender::retain(Attempt& attempt) {
  const auto& all = context_.table.retained().all();
  const auto newest = all.find(attempt.message.topic);
  if (newest != all.end() && newest->second.retained_at > attempt.due_since) return;
  if (context_.may_retain(attempt.message).is_failure()) return;  // It is still worth sending.
  attempt.stage = Stage::waiting;
  context_.journal.append(Retained{attempt.message}, [&attempt](const Applied& applied) {
    attempt.terms.retained_at = applied.place.offset;
    attempt.stage = Stage::ready;
  });
}

void WillSender::settle(const ConnectionKey& key, Attempt& attempt) {
  const Outcome& outcome = attempt.outcome;
  if (outcome.kind == Outcome::Kind::stored) {
    ++context_.stats.wills_sent;
  } else if (outcome.kind == Outcome::Kind::refused) {
    ++context_.stats.refused[raw(outcome.refusal.reason)];
    context_.warn(fmt::format("the will of {} on {} is refused: {}", quote(key.client_id),
                              quote(attempt.message.topic), outcome.refusal.why));
  } else {
    attempt.stage = Stage::settled;  // It is still due, so there is another attempt.
    return;
  }
  attempt.stage = Stage::waiting;
  context_.journal.append(WillSettled{key},
                          [&attempt](const Applied&) { attempt.stage = Stage::settled; });
}

}  // namespace tanist::mqtt
