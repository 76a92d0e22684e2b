#include "broker/topics/validate.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"

namespace tanist::topics {
namespace {

/// A sequence that wrapped round would have its batches stored again (P2).
constexpr Sequence highest_sequence{INT64_MAX};

std::string_view kind_of(const Terms& terms) {
  constexpr std::array kinds{"exclusive", "shared", "for requests", "durable", "for workers"};
  if (terms.relays) return terms.is_shared() ? "relayed and shared" : "relayed";
  return terms.gapless ? "gapless" : kinds.at(raw(terms.kind));
}

/// Live claims are all of one kind, or a shared publisher would get through beside an owner (P4).
Result<> check_kind(const Metadata& metadata, const Terms& terms) {
  const Ownership& ownership = metadata.ownership_of(terms.target);
  if (ownership.live_claims == 0) return {};
  const auto is_live = [&](ClaimKey key) { return metadata.find(key)->live; };
  const Terms& rival = metadata.find(*std::ranges::find_if(ownership.ranking, is_live))->terms;
  if (kind_of(rival) == kind_of(terms)) return {};
  return fail(Errc::refused, "topic {} is {} while {} {} on it, and this claim is {}{}",
              quote(key_of(terms.target)), kind_of(rival), quote(rival.publisher),
              rival.kind == wire::ClaimKind::replier ? "replies" : "publishes", kind_of(terms),
              rival.gapless                   ? ", not gapless"
              : rival.relays && !terms.relays ? ", and stored; relay it too (--relay)"
              : rival.kind == wire::ClaimKind::shared && terms.kind == wire::ClaimKind::exclusive
                  ? "; share it too (--shared)"
                  : "");
}

Result<> check_durable_fits(const Metadata& metadata, const Limits& limits, const DurableId& id) {
  if (metadata.durables().contains(id)) return {};
  if (metadata.durables().size() >= limits.max_durables) {
    return fail(Errc::refused,
                "the cluster has its limit of {} durable subscriptions (--max-durables)",
                limits.max_durables);
  }
  if (metadata.count_positions() < limits.max_positions()) return {};
  return too_many_durable_positions(limits);
}

/// A gapless publisher that becomes the owner first resends what the topic lacks. A batch that it
/// sent earlier may still be on its way, and storing that first would put the feed out of order.
bool continues_feed(const Topic& topic, const wire::Publish& publish,
                    const wire::BatchSummary& summary) {
  return publish.fencing_token == topic.fencing_token && summary.first_mark > topic.last_mark;
}

Result<> check_topic_fits(const Metadata& metadata, const Limits& limits,
                          const std::string& topic) {
  if (metadata.topics().contains(topic)) return {};
  if (topic.size() > limits.max_name_bytes) {
    return fail(Errc::refused, "a topic's name has at most {} bytes here (--max-name)",
                limits.max_name_bytes);
  }
  if (metadata.topics().size() < limits.max_topics) return {};
  return fail(Errc::refused, "the cluster has its limit of {} topics (--max-topics)",
              limits.max_topics);
}

}  // namespace

Result<OpenClaim> validate_claim(const Metadata& metadata, const Limits& limits, ClaimKey key,
                                 const wire::ClaimTerms& asked) {
  TRY(wire::check_terms(asked));
  const Terms terms = terms_of(asked);
  TRY(check_kind(metadata, terms));
  if (const DurableId* id = terms.durable()) TRY(check_is_stored(metadata, id->pattern));
  if (const GroupId* id = terms.group()) TRY(check_is_stored(metadata, id->pattern));
  if (const DurableId* id = terms.durable()) TRY(check_durable_fits(metadata, limits, *id));
  if (const std::string* topic = terms.topic()) TRY(check_topic_fits(metadata, limits, *topic));
  if (metadata.count_claims_of(key.session) >= limits.max_claims) {
    return fail(Errc::refused, "this client has its limit of {} publishers (--max-claims)",
                limits.max_claims);
  }
  if (metadata.claims().size() >= limits.max_total_claims) {
    return fail(Errc::refused, "the cluster has its limit of {} claims (--max-total-claims)",
                limits.max_total_claims);
  }
  if (metadata.ownership_of(terms.target).ranking.size() >= limits.max_topic_claims) {
    return fail(Errc::refused, "{} has its limit of {} claims", quote(asked.topic),
                limits.max_topic_claims);
  }
  return OpenClaim{key, asked};
}

Result<SetRetention> validate_retention(const Metadata& metadata, const Limits& limits,
                                        const wire::AskSetRetention& request, Level level) {
  TRY(check_pattern(request.topic));
  const bool adds_limit = request.changes.over({}).is_set();
  const PatternLimits& patterns = metadata.pattern_limits();
  if (!has_wildcard(request.topic)) {
    TRY(check_topic_name(request.topic));
    TRY(check_topic_fits(metadata, limits, request.topic));
  } else if (level == Level::one) {
    return needs_level_two("limits by pattern");
  } else if (adds_limit && !patterns.contains(request.topic) &&
             patterns.all().size() >= PatternLimits::max_patterns) {
    return fail(Errc::refused, "the cluster has its limit of {} patterns with limits",
                PatternLimits::max_patterns);
  }
  return SetRetention{request.topic, request.changes};
}

Result<> validate_hold(const Metadata& metadata, const DurableId& id, Level level) {
  if (level == Level::one) return needs_level_two("holds");
  const auto durable = metadata.durables().find(id);
  if (durable != metadata.durables().end() && durable->second.holds) return {};
  return check_hold_fits(metadata, id.pattern);
}

Result<> check_hold_fits(const Metadata& metadata, const std::string& pattern) {
  if (metadata.count_holds_like(pattern) < Limits::max_holds) return {};
  return fail(Errc::refused, "the cluster has its limit of {} holds {}; each group has one too",
              Limits::max_holds, has_wildcard(pattern) ? "with wildcards" : "on one topic");
}

Result<> check_takes_results(const Metadata& metadata, const Limits& limits,
                             const std::string& topic) {
  TRY(check_is_stored(metadata, topic));
  TRY(check_kind(metadata, {.target = topic, .kind = wire::ClaimKind::shared}));
  return check_topic_fits(metadata, limits, topic);
}

Result<> check_is_stored(const Metadata& metadata, const std::string& pattern) {
  if (!metadata.topic_named(pattern).is_relayed()) return {};
  return fail(Errc::refused,
              "topic {} is relayed, so it stores no messages for a durable subscription or a group",
              quote(pattern));
}

Error too_many_durable_positions(const Limits& limits) {
  return fail(
      Errc::refused,
      "durable subscriptions have their limit of {} positions in topics (10 times --max-topics)",
      limits.max_positions());
}

Error needs_level_two(std::string_view features) {
  return fail(Errc::refused,
              "{} need level 2, and the cluster is at level 1; upgrade every broker, and then run "
              "'tanist upgrade'",
              features);
}

Result<> check_start(wire::Start start, Level level) {
  if (start.kind != wire::StartKind::entry || level > Level::one) return {};
  return needs_level_two("starts at a log entry");
}

Command validate_revival(const Metadata& metadata, const Claim& claim) {
  // The topic may have stored messages meanwhile, which only a new claim is checked for.
  const bool was_stored =
      claim.terms.relays && !metadata.topic_named(*claim.terms.topic()).is_relayed();
  if (check_kind(metadata, claim.terms) && !was_stored) return ReviveClaim{claim.key};
  return EndClaim{claim.key, Cause::conflict};
}

bool is_too_large(const Limits& limits, const wire::BatchSummary& summary, const Bytes& batch) {
  // The ceiling leaves room for the entry's own header in the frames that will carry it.
  return summary.largest_message > limits.max_message_bytes ||
         batch.size() > wire::message_ceiling_bytes + 1_KiB;
}

Result<std::optional<Command>> validate_batch(const Metadata& metadata, const Limits& limits,
                                              const Claim& claim, const wire::Publish& publish,
                                              LeaderConditions conditions) {
  // A retry is neither stored again nor allowed to overtake an earlier batch (P2).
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
  const Terms& terms = claim.terms;
  if (terms.kind > wire::ClaimKind::shared ||
      (terms.gapless && (!summary->marks_rise || publish.once))) {
    return fail(Errc::corrupt, "a batch does not suit its claim");
  }

  const BatchTag tag{claim.key, publish.sequence, publish.lowest_awaited};
  // Before any other refusal, which would tell its sender that the message is not in the topic.
  if (publish.once && metadata.producers().is_duplicate(*terms.topic(), *publish.once))
    return {RefuseBatch{tag, wire::PublishStatus::duplicate}};
  if (is_too_large(limits, *summary, publish.batch))
    return {RefuseBatch{tag, wire::PublishStatus::too_large}};
  const Topic& topic = metadata.topic_named(*terms.topic());
  // This is where a standby is refused. The pending metadata holds every earlier entry, so the
  // answer is true at the batch's own point in the log, and the payload never enters it (P4).
  if (!metadata.owns(claim) || (terms.gapless && !continues_feed(topic, publish, *summary))) {
    return {RefuseBatch{tag, wire::PublishStatus::standby}};
  }
  if (!conditions.has_room) return {RefuseBatch{tag, wire::PublishStatus::no_room}};
  StoreBatch store{tag,           *terms.topic(),   terms.publisher,
                   topic.end,     summary->count,   wire::timestamp_of(conditions.now),
                   publish.batch, summary->last_key};
  if (terms.gapless) store.last_mark = summary->last_mark;
  if (publish.once) store.once = *publish.once;
  return {std::move(store)};
}

std::optional<Command> validate_arrival(const Metadata& metadata, const Claim& claim,
                                        const wire::Publish& publish) {
  if (publish.sequence < claim.next_sequence || claim.terms.topic() == nullptr) return std::nullopt;
  if (claim.is_idle) return validate_revival(metadata, claim);
  if (!claim.is_warming) return std::nullopt;
  const std::optional<wire::Mark> last = metadata.topic_named(*claim.terms.topic()).last_mark;
  if (!last || publish.oldest_kept <= *last + 1) return ReadyClaim{claim.key};
  return std::nullopt;
}

MoveDurable validate_acknowledgement(const Metadata& metadata, const Limits& limits,
                                     const DurableId& durable,
                                     const std::vector<wire::TopicPosition>& positions) {
  MoveDurable move{durable.key(), {}};
  const bool has_room = metadata.count_positions() < limits.max_positions();
  std::set<std::string_view> moved;
  std::size_t bytes = 0;
  for (const wire::TopicPosition& position : positions) {
    const Topic& topic = metadata.topic_named(position.topic);
    const Offset before = metadata.acknowledged(durable, position.topic);
    const bool advances = matches(durable.pattern, position.topic) &&
                          position.generation == topic.generation && position.next <= topic.end &&
                          position.next > before && (has_room || before > Offset{0});
    // An entry that no frame can carry would stop the log for good. No true subscriber repeats a
    // topic, or follows so many.
    if (!advances || bytes >= wire::max_list_bytes || !moved.insert(position.topic).second)
      continue;
    bytes += wire::bytes_of_opening(position.topic);
    move.positions.push_back({position.topic, position.generation, position.next});
  }
  return move;
}

}  // namespace tanist::topics
