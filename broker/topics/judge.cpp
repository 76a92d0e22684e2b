#include "broker/topics/judge.hpp"

#include "coordination/base/text.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::topics {
namespace {

Result<> check_kind(const Ledger& ledger, const wire::ClaimTerms& terms) {
  const Claim* rival = ledger.best_live_claim(terms.topic);
  if (rival == nullptr || rival->terms.shared == terms.shared) return {};
  return fail(Errc::refused, "topic {} is {} while {} publishes on it, and this claim is {}",
              quote(terms.topic), terms.shared ? "exclusive" : "shared",
              quote(rival->terms.publisher), terms.shared ? "shared" : "exclusive");
}

}  // namespace

Result<OpenClaim> judge_claim(const Ledger& ledger, const Limits& limits, ClaimKey key,
                              const wire::ClaimTerms& terms) {
  TRY(wire::check_terms(terms));
  TRY(check_kind(ledger, terms));
  if (ledger.topics().size() >= limits.max_topics && !ledger.topics().contains(terms.topic)) {
    return fail(Errc::refused, "the cluster has its limit of {} topics (--max-topics)",
                limits.max_topics);
  }
  if (ledger.claims_of(key.session).size() >= limits.max_claims) {
    return fail(Errc::refused, "this client has its limit of {} publishers (--max-claims)",
                limits.max_claims);
  }
  return OpenClaim{key, terms};
}

Command judge_revival(const Ledger& ledger, const Claim& claim) {
  if (check_kind(ledger, claim.terms)) return ReviveClaim{claim.key};
  return EndClaim{claim.key, Cause::conflict};
}

Result<std::optional<Command>> judge_batch(const Ledger& ledger, const Limits& limits,
                                           const Claim& claim, const wire::Publish& publish) {
  if (publish.sequence < claim.next_sequence) return {std::nullopt};
  // Only batches that the publisher has given up on may be skipped.
  if (publish.sequence != std::max(claim.next_sequence, publish.lowest_awaited) ||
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
  return {StoreBatch{tag, claim.terms.topic, claim.terms.publisher,
                     ledger.end_of(claim.terms.topic), summary->count, publish.batch}};
}

}  // namespace tanist::topics
