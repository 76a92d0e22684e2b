#include "broker/node/publish_service.hpp"

#include <algorithm>
#include <bit>

#include "coordination/wire/batch.hpp"

namespace tanist::node {

Result<> PublishService::publish(Session& session, const wire::Publish& request,
                                 topics::LeaderConditions conditions) {
  const topics::Metadata& pending = proposer_.pending();
  const topics::ClaimKey key{session.id, request.publisher};
  if (pending.find(key) == nullptr) return {};  // Its `ClaimEnded` is on the way.
  if (const auto change = topics::validate_arrival(pending, *pending.find(key), request)) {
    claims_.change_and_tell(key, *change);
    session.next_review = Duration::zero();
  }
  const topics::Claim* claim = pending.find(key);
  if (claim == nullptr) return {};

  // A publisher learns its role before the acks that follow from it.
  claims_.announce_owners();
  if (claim->terms.relays) return relays_.relay(session, *claim, request, conditions.now);
  auto command = topics::validate_batch(pending, limits_, *claim, request, conditions);
  TRY(command);
  // An entry of level 1 has no room for the producer, so the batch could be stored twice.
  std::optional<std::string> cause;
  if (request.once && proposer_.level() == Level::one)
    cause = topics::needs_level_two("idempotent publishes").message;
  if (*command) {
    if (const auto* batch = std::get_if<topics::StoreBatch>(&**command); batch != nullptr && cause)
      **command = topics::RefuseBatch{batch->tag, wire::PublishStatus::no_room};
    if (!cause) cause = stamp_or_refuse(**command);
    proposer_.propose(**command);
    const auto* refused = std::get_if<topics::RefuseBatch>(&**command);
    if (refused != nullptr && refused->status != wire::PublishStatus::duplicate) {
      counts_.refused_messages.at(raw(refused->status)) +=
          wire::BatchReader(request.batch.view()).unread();
    }
  }

  // A new batch and a retry are answered alike, from the acks that the log has left with the claim.
  const auto kept = std::ranges::find(claim->acks, request.sequence, &topics::CachedAck::sequence);
  if (kept == claim->acks.end()) {
    return fail(Errc::corrupt, "batch {} comes again after it was given up", request.sequence);
  }
  wire::PublishAck ack{request.publisher, kept->sequence, kept->status, kept->first_offset};
  if (cause) ack.cause = std::move(*cause);
  proposer_.reply_on_commit(session, std::move(ack), wire::cost_of(request.batch));
  return {};
}

std::optional<std::string> PublishService::stamp_or_refuse(topics::Command& command) {
  auto* batch = std::get_if<topics::StoreBatch>(&command);
  if (batch == nullptr) return std::nullopt;
  if (const Result<> admitted = retention_.admit(*batch); !admitted) {
    command = topics::RefuseBatch{batch->tag, wire::PublishStatus::no_room};
    return admitted.error().message;
  }
  batch->stored_at = last_stamp_ = topics::next_stamp(last_stamp_, batch->stored_at);
  return std::nullopt;
}

Result<topics::StoreBatch> PublishService::admit_for_job(const std::string& topic,
                                                         const std::string& publisher, Bytes batch,
                                                         topics::LeaderConditions conditions) {
  TRY(topics::check_takes_results(proposer_.pending(), limits_, topic));
  if (!conditions.has_room) return fail(Errc::refused, "the brokers' disks are full");
  const auto summary = wire::check_batch(batch.view());
  TRY(summary);
  topics::Command command = topics::StoreBatch{{},
                                               topic,
                                               publisher,
                                               proposer_.pending().end_of(topic),
                                               summary->count,
                                               wire::timestamp_of(conditions.now),
                                               std::move(batch),
                                               summary->last_key,
                                               std::nullopt,
                                               topics::UpdateJobs{}};
  if (auto cause = stamp_or_refuse(command)) return Error{Errc::refused, std::move(*cause)};
  return std::get<topics::StoreBatch>(std::move(command));
}

void PublishService::grant_window(Session& session) {
  if (session.window_bytes == 0) ++windows_;
  // A power of two, so that it seldom changes as publishers come and go.
  const std::size_t share =
      std::clamp(std::bit_floor(pool_bytes / windows_), 4_KiB, wire::max_window_bytes);
  if (std::exchange(session.window_bytes, share) == share || !session.connection) return;
  out_.push_back({*session.connection, wire::PublishWindow{share}});
}

}  // namespace tanist::node
