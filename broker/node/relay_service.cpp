#include "broker/node/relay_service.hpp"

#include "coordination/base/text.hpp"

namespace tanist::node {

Result<> RelayService::prepare(const std::string& topic) const {
  if (proposer.level() == Level::one) return topics::needs_level_two("relayed topics");
  if (proposer.pending().count_holds_like(topic) > 0) {
    for (const auto& [id, durable] : proposer.pending().durables()) {
      if (!durable.holds || id.pattern != topic) continue;
      return fail(Errc::refused,
                  "topic {} cannot be relayed while the durable subscription {} holds it",
                  quote(topic), quote(id.name));
    }
  }
  const topics::Topic& later = proposer.pending().topic_named(topic);
  const bool keeps_nothing = later.generation == state.metadata().generation_of(topic) &&
                             later.end == state.history_of(topic).span().first;
  if (later.is_relayed() || later.end == Offset{0} || keeps_nothing) return {};
  return fail(Errc::refused,
              "topic {} has stored messages, so it cannot be relayed; use another name, or delete "
              "them with 'tanist topic delete'",
              quote(topic));
}

Result<> RelayService::relay(Session& session, const topics::Claim& claim,
                             const wire::Publish& request, WallTime now) {
  const auto summary = wire::check_batch(request.batch.view());
  TRY(summary);
  if (request.once) return fail(Errc::corrupt, "a batch does not suit its claim");
  const std::string& topic = *claim.terms.topic();
  claims.note_batch(claim.key);
  wire::PublishAck ack{request.publisher, request.sequence, wire::PublishStatus::committed};
  if (!proposer.pending().owns(claim)) ack.status = wire::PublishStatus::standby;  // P4.
  if (topics::is_too_large(limits, *summary, request.batch))
    ack.status = wire::PublishStatus::too_large;

  Index after = proposer.pending().topic_named(topic).fencing_token;
  if (ack.status == wire::PublishStatus::committed) {
    RelayOffsets::Grant grant = offsets.take(topic, summary->count);
    ack.first_offset = grant.range.first;
    after = grant.after;
    wire::Relayed relayed{{proposer.last_position().epoch, after},
                          std::move(grant.range),
                          claim.terms.publisher,
                          wire::timestamp_of(now),
                          request.batch};
    followers.forward(relayed);
    buffer.add(std::move(relayed));
    counts.relayed_messages += summary->count;
    counts.relayed_bytes += request.batch.size();
  } else {
    counts.refused_messages.at(raw(ack.status)) += summary->count;
  }
  proposer.reply_after(after, session, std::move(ack), wire::cost_of(request.batch));
  return {};
}

}  // namespace tanist::node
