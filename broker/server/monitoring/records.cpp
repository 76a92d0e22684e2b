#include "broker/server/monitoring/records.hpp"

#include "broker/server/monitoring/labels.hpp"
#include "coordination/base/overloaded.hpp"

namespace tanist::monitoring {

Json to_json(const wire::ClaimReport& claim) {
  return {{"publisher", claim.publisher},
          {"strength", claim.strength},
          {"live", claim.live},
          {"owns", claim.owns}};
}

Json to_json(const wire::DurableReport& durable) {
  return {{"durable", durable.id.name},
          {"topic", durable.id.pattern},
          {"lag", durable.lag},
          {"subscribers", durable.live_claims},
          {"holder", or_null(durable.holder)},
          {"hold", durable.details->holds},
          {"lag_seconds", in_seconds(durable.details->lag_time)},
          {"lost", durable.details->lost},
          {"fill", fill_of(*durable.details)}};
}

Json to_json(const wire::GroupReport& group) {
  return {{"group", group.id.name},
          {"topic", group.id.pattern},
          {"workers", group.workers},
          {"waiting", group.waiting},
          {"running", group.running},
          {"retrying", group.retrying},
          {"dead", group.dead},
          {"done", group.done},
          {"oldest_seconds", in_seconds(group.oldest)},
          {"fill", fill_of(group)},
          {"dead_letter", group.settings.dead_letter}};
}

Json to_json(const wire::Warning& warning) {
  return {{"severity", name_of(warning.severity)},
          {"code", warning.code},
          {"problem", warning.problem},
          {"risk", warning.risk},
          {"remedy", warning.remedy}};
}

Json to_json(const delivery::SubscriberReport& subscriber) {
  return {{"client", subscriber.client},
          {"connection", subscriber.connection},
          {"topic", subscriber.pattern},
          {"lag", subscriber.lag},
          {"lag_seconds", in_seconds(subscriber.backlog.lag_time)},
          {"lost", subscriber.backlog.lost},
          {"fill", fill_of(subscriber.backlog)}};
}

Json to_json(const node::TopicSummary& topic) {
  return {{"topic", topic.name},
          {"next_offset", topic.end},
          {"bytes", topic.bytes},
          {"shared", topic.shared},
          {"owner", or_null(topic.owner)},
          {"claims", list_of(topic.claims)},
          {"claims_omitted", topic.claim_count - topic.claims.size()}};
}

Json to_json(const node::Event& event) {
  Json json = std::visit(
      Overloaded{
          [](const node::Elected& elected) -> Json {
            return {
                {"event", "election"},
                {"epoch", elected.epoch},
                {"leader", elected.leader},
                {"leaderless_ms", elected.leaderless ? Json(*elected.leaderless / 1ms) : Json()}};
          },
          [](const node::LeaderLost& lost) -> Json {
            return {{"event", "leader_lost"}, {"epoch", lost.epoch}, {"leader", lost.leader}};
          },
          [](const node::HandedOver& handed) {
            Json fields{{"event", "handover"}, {"entry", handed.handover.entry}};
            fields.update(fields_of(handed));
            fields["reason"] = phrase_of(handed.handover.cause);
            return fields;
          },
      },
      event.what);
  json["time_ms"] = unix_ms(event.at);
  return json;
}

Json to_json(const node::Incident& incident) {
  return {{"incident", name_of(incident.kind)},
          {"broker", incident.broker != BrokerId{} ? Json(incident.broker) : Json()},
          {"time_ms", unix_ms(incident.began)},
          {"duration_ms", incident.lasted / 1ms},
          {"over", incident.is_over}};
}

Json fields_of(const node::HandedOver& event) {
  return {{"topic", event.topic},
          {"owner", or_null(event.handover.owner)},
          {"previous", or_null(event.handover.previous)},
          {"offset", event.handover.at},
          {"cause", name_of(event.handover.cause)}};
}

}  // namespace tanist::monitoring
