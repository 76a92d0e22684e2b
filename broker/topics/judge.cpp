#include "broker/topics/judge.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::topics {
namespace {

/// A sequence that wrapped round would have its batches stored again (P2).
constexpr Sequence highest_sequence{INT64_MAX};

std::string_view kind_of(const wire::ClaimTerms& terms) {
  constexpr std::array kinds{"exclusive", "shared", "for requests", "durable"};
  return terms.gapless ? "gapless" : kinds.at(raw(terms.kind));
}

Result<> check_kind(const Ledger& ledger, const wire::ClaimTerms& terms) {
  const Topic& topic = ledger.topic_named(terms.topic);
  if (topic.live_claims == 0) return {};
  const wire::ClaimTerms& rival =
      ledger
          .find(*std::ranges::find_if(topic.ranking,
                                      [&](ClaimKey key) { return ledger.find(key)->live; }))
          ->terms;
  if (kind_of(rival) == kind_of(terms)) return {};
  return fail(Errc::refused, "topic {} is {} while {} {} on it, and this claim is {}{}",
              quote(terms.topic), kind_of(rival), quote(rival.publisher),
              rival.kind == wire::ClaimKind::replier ? "replies" : "publishes", kind_of(terms),
              rival.gapless ? ", not gapless" : "");
}

Result<> check_durable_fits(const Ledger& ledger, const Limits& limits, const std::string& seat) {
  if (ledger.durables().contains(seat)) return {};
  if (ledger.durables().size() >= limits.max_durables) {
    return fail(Errc::refused,
                "the cluster has its limit of {} durable subscriptions (--max-durables)",
                limits.max_durables);
  }
  if (ledger.count_positions() < limits.max_positions()) return {};
  return fail(
      Errc::refused,
      "durable subscriptions have their limit of {} positions in topics (10 times --max-topics)",
      limits.max_positions());
}

/// A batch from before the last handover would jump what its sender is about to fill in.
bool continues_feed(const Topic& topic, const wire::Publish& publish,
                    const wire::BatchSummary& summary) {
  return publish.reign == topic.reign && summary.first_mark > topic.last_mark;
}

Result<> check_topic_fits(const Ledger& ledger, const Limits& limits, const std::string& topic) {
  if (ledger.topics().contains(topic)) return {};
  if (topic.size() > limits.max_name_bytes) {
    return fail(Errc::refused, "a topic's name has at most {} bytes here (--max-name)",
                limits.max_name_bytes);
  }
  if (ledger.count_topics() < limits.max_topics) return {};
  return fail(Errc::refused, "the cluster has its limit of {} topics (--max-topics)",
              limits.max_topics);
}

}  // namespace

Result<OpenClaim> judge_claim(const Ledger& ledger, const Limits& limits, ClaimKey key,
                              const wire::ClaimTerms& terms) {
  TRY(wire::check_terms(terms));
  TRY(check_kind(ledger, terms));
  TRY(terms.kind == wire::ClaimKind::durable ? check_durable_fits(ledger, limits, terms.topic)
                                             : check_topic_fits(ledger, limits, terms.topic));
  if (ledger.count_claims_of(key.session) >= limits.max_claims) {
    return fail(Errc::refused, "this client has its limit of {} publishers (--max-claims)",
                limits.max_claims);
  }
  if (ledger.claims().size() >= limits.max_total_claims) {
    return fail(Errc::refused, "the cluster has its limit of {} claims (--max-total-claims)",
                limits.max_total_claims);
  }
  if (ledger.topic_named(terms.topic).ranking.size() >= limits.max_topic_claims) {
    return fail(Errc::refused, "{} has its limit of {} claims", quote(terms.topic),
                limits.max_topic_claims);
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
      publish.sequence - publish.lowest_awaited >= wire::max_awaited_batches ||
      publish.sequence > highest_sequence) {
    return fail(Errc::corrupt, "batch {} is out of sequence", publish.sequence);
  }
  const auto summary = wire::check_batch(publish.batch.view());
  TRY(summary);
  const wire::ClaimTerms& terms = claim.terms;
  if (terms.kind > wire::ClaimKind::shared || (terms.gapless && !summary->marks_rise)) {
    return fail(Errc::corrupt, "a batch does not suit its claim");
  }

  const BatchTag tag{claim.key, publish.sequence, publish.lowest_awaited};
  // The ceiling leaves room for the entry's own header in the frames that will carry it.
  if (summary->largest_message > limits.max_message_bytes ||
      publish.batch.size() > wire::message_ceiling_bytes + 1_KiB) {
    return {RefuseBatch{tag, wire::Ruling::too_large}};
  }
  const Topic& topic = ledger.topic_named(terms.topic);
  if (!ledger.owns(claim) || (terms.gapless && !continues_feed(topic, publish, *summary))) {
    return {RefuseBatch{tag, wire::Ruling::standby}};
  }
  if (!circumstances.has_room) return {RefuseBatch{tag, wire::Ruling::no_room}};
  const auto now = static_cast<std::uint64_t>(circumstances.now.time_since_epoch().count());
  return {StoreBatch{tag, terms.topic, terms.publisher, topic.end, summary->count, now,
                     publish.batch, summary->last_key,
                     terms.gapless ? std::optional(summary->last_mark) : std::nullopt}};
}

std::optional<Command> judge_arrival(const Ledger& ledger, const Claim& claim,
                                     const wire::Publish& publish) {
  if (publish.sequence < claim.next_sequence) return std::nullopt;
  if (claim.is_idle) return judge_revival(ledger, claim);
  const std::optional<wire::Mark> last = ledger.topic_named(claim.terms.topic).last_mark;
  if (claim.is_warming && (!last || publish.oldest_kept <= *last + 1)) return ReadyClaim{claim.key};
  return std::nullopt;
}

MoveDurable judge_acknowledgement(const Ledger& ledger, const Limits& limits, const Claim& claim,
                                  const std::vector<wire::Place>& places) {
  MoveDurable move{claim.terms.topic, {}};
  const std::optional<wire::Seat> seat = wire::Seat::named(move.seat);
  const bool has_room = ledger.count_positions() < limits.max_positions();
  std::set<std::string_view> moved;
  std::size_t bytes = 0;
  for (const wire::Place& place : places) {
    const Topic& topic = ledger.topic_named(place.topic);
    const Offset before = ledger.acknowledged(move.seat, place.topic);
    const bool advances = seat && matches(seat->pattern, place.topic) &&
                          place.generation == topic.generation && place.next <= topic.end &&
                          place.next > before && (has_room || before > Offset{0});
    // An entry that no frame can carry would stop the log for good. No true subscriber repeats a
    // topic, or follows so many.
    if (!advances || bytes >= wire::max_list_bytes || !moved.insert(place.topic).second) continue;
    bytes += wire::bytes_of_opening(place.topic);
    move.places.push_back({place.topic, place.generation, place.next});
  }
  return move;
}

}  // namespace tanist::topics
