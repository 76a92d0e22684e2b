#include "broker/topics/judge.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::topics {
namespace {

Result<> check_kind(const Ledger& ledger, const wire::ClaimTerms& terms) {
  const Topic& topic = ledger.topic_named(terms.topic);
  if (topic.live_claims == 0 || topic.is_shared == terms.shared) return {};
  const Claim* rival = ledger.best_live_claim(terms.topic);
  return fail(Errc::refused, "topic {} is {} while {} publishes on it, and this claim is {}",
              quote(terms.topic), terms.shared ? "exclusive" : "shared",
              quote(rival->terms.publisher), terms.shared ? "shared" : "exclusive");
}

Result<> check_topic_fits(const Ledger& ledger, const Limits& limits, const std::string& topic) {
  if (ledger.topics().contains(topic)) return {};
  if (topic.size() > limits.max_name_bytes) {
    return fail(Errc::refused, "a topic's name has at most {} bytes here (--max-name)",
                limits.max_name_bytes);
  }
  if (ledger.topics().size() < limits.max_topics) return {};
  return fail(Errc::refused, "the cluster has its limit of {} topics (--max-topics)",
              limits.max_topics);
}

}  // namespace

Result<OpenClaim> judge_claim(const Ledger& ledger, const Limits& limits, ClaimKey key,
                              const wire::ClaimTerms& terms) {
  TRY(wire::check_terms(terms));
  TRY(check_kind(ledger, terms));
  TRY(check_topic_fits(ledger, limits, terms.topic));
  if (ledger.count_claims_of(key.session) >= limits.max_claims) {
    return fail(Errc::refused, "this client has its limit of {} publishers (--max-claims)",
                limits.max_claims);
  }
  return OpenClaim{key, terms};
}

Result<SetRetention> judge_retention(const Ledger& ledger, const Limits& limits,
                                     const wire::AskSetRetention& request) {
  TRY(check_topic_name(request.topic));
  TRY(check_topic_fits(ledger, limits, request.topic));
  return SetRetention{request.topic, request.changes};
}

Command judge_revival(const Ledger& ledger, const Claim& claim) {
  if (check_kind(ledger, claim.terms)) return ReviveClaim{claim.key};
  return EndClaim{claim.key, Cause::conflict};
}

Result<std::optional<Command>> judge_batch(const Ledger& ledger, const Limits& limits,
                                           const Claim& claim, const wire::Publish& publish,
                                           Circumstances circumstances) {
  const Sequence expected = claim.next_sequence;
  if (publish.sequence < expected) return {std::nullopt};
  // Only batches that the publisher has given up on may be skipped.
  if (publish.sequence != std::max(expected, publish.lowest_awaited) ||
      publish.sequence - publish.lowest_awaited >= wire::max_awaited_batches) {
    return fail(Errc::corrupt, "batch {} is out of sequence", publish.sequence);
  }
  const auto summary = wire::check_batch(publish.batch.view());
  TRY(summary);

  const BatchTag tag{claim.key, publish.sequence, publish.lowest_awaited};
  // The ceiling leaves room for the entry's own header in the frames that will carry it.
  if (summary->largest_payload > limits.max_message_bytes ||
      publish.batch.size() > wire::message_ceiling_bytes + 1_KiB) {
    return {RefuseBatch{tag, wire::Ruling::too_large}};
  }
  if (!ledger.owns(claim)) return {RefuseBatch{tag, wire::Ruling::standby}};
  if (!circumstances.has_room) return {RefuseBatch{tag, wire::Ruling::no_room}};
  const auto now = static_cast<std::uint64_t>(circumstances.now.time_since_epoch().count());
  return {StoreBatch{tag, claim.terms.topic, claim.terms.publisher,
                     ledger.end_of(claim.terms.topic), summary->count, now, publish.batch}};
}

}  // namespace tanist::topics
