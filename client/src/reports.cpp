#include "client/src/reports.hpp"

#include <array>

#include "coordination/base/cause_words.hpp"
#include "coordination/base/overloaded.hpp"
#include "coordination/base/text.hpp"

namespace tanist {

const char* to_string(Role role) { return role == Role::owner ? "owner" : "standby"; }

const char* to_string(BrokerRole role) {
  return std::array{"leader", "follower", "recovering", "down", "learner"}.at(
      static_cast<std::size_t>(role));
}

const char* to_string(Severity severity) {
  return std::array{"notice", "warning", "critical"}.at(static_cast<std::size_t>(severity));
}

const char* to_string(Cause cause) { return cause_words.at(static_cast<std::size_t>(cause)).name; }

const char* to_string(GapCause cause) {
  return std::array{"unknown", "retention", "deletion", "damage", "slow", "relay"}.at(
      static_cast<std::size_t>(cause));
}

const char* to_string(Duty duty) {
  return std::array{"publisher", "subscriber", "replier"}.at(static_cast<std::size_t>(duty));
}

namespace client {
namespace {

std::optional<std::string> unless_empty(std::string name) {
  return name.empty() ? std::nullopt : std::optional(std::move(name));
}

Retention limits_of(const wire::Retention& given) {
  const auto limit = [](std::uint64_t set) { return set < INT64_MAX ? set : Retention::unlimited; };
  Retention limits;
  if (given.messages) limits.messages = limit(*given.messages);
  if (given.bytes) limits.bytes = limit(*given.bytes);
  if (const auto age = given.microseconds)
    limits.age = *age < INT64_MAX ? Duration(*age) : Retention::forever;
  return limits;
}

}  // namespace

std::chrono::system_clock::time_point time_of(wire::Timestamp stamp) {
  const auto latest = std::chrono::floor<Duration>(std::chrono::system_clock::time_point::max());
  return WallTime(Duration(std::min(stamp, wire::timestamp_of(latest))));
}

wire::Timestamp to_wire(std::chrono::system_clock::time_point time) {
  const WallTime whole = std::chrono::time_point_cast<Duration>(time);
  return wire::timestamp_of(whole < time ? whole + 1us : whole);
}

wire::Start to_wire(const Start& start) {
  using enum wire::StartKind;
  return std::visit(Overloaded{
                        [](New) {
                          return wire::Start{last, 0, 0};
                        },
                        [](Oldest) {
                          return wire::Start{last, UINT64_MAX, 0};
                        },
                        [](Last given) {
                          return wire::Start{last, given.count, 0};
                        },
                        [](From given) {
                          return wire::Start{offset, given.offset, 0};
                        },
                        [](LastKey) {
                          return wire::Start{key, 0, 0};
                        },
                        [](Since given) {
                          return wire::Start{wire::StartKind::time, to_wire(given.time), 0};
                        },
                    },
                    start);
}

OwnerChange change_of(std::string topic, wire::Handover handover) {
  return {std::move(topic), raw(handover.at), std::move(handover.owner),
          std::move(handover.previous), Cause{raw(handover.cause)}};
}

ClusterStatus status_of(wire::StatusReport report) {
  ClusterStatus status{
      raw(report.epoch), raw(report.leader), {}, raw(report.level.value_or(Level::one))};
  for (wire::BrokerReport& broker : report.brokers) {
    wire::BrokerDetails details = broker.details.value_or(wire::BrokerDetails{});
    status.brokers.push_back({raw(broker.id), BrokerRole{raw(broker.role)}, broker.lag,
                              std::move(broker.endpoint), std::move(details.version),
                              details.subscriptions, details.is_voter, details.is_joining,
                              details.is_caught_up});
  }
  for (const wire::Warning& one : report.warnings.value_or(std::vector<wire::Warning>())) {
    status.warnings.push_back({Severity{raw(one.severity)}, printable(one.code),
                               printable(one.problem), printable(one.risk), printable(one.remedy)});
  }
  status.reporter = raw(report.reporter.value_or(report.leader));
  return status;
}

Ownership status_of(std::string_view topic, wire::OwnersReport report) {
  Ownership ownership;
  for (wire::ClaimReport& claim : report.claims) {
    if (claim.owns && !claim.shared) ownership.owner = claim.publisher;
    ownership.claims.push_back({std::move(claim.publisher), claim.strength, claim.shared,
                                claim.live, claim.owns ? Role::owner : Role::standby});
  }
  if (report.last_handover)
    ownership.last_handover = change_of(std::string(topic), *report.last_handover);
  return ownership;
}

TopicStatus status_of(wire::TopicReport topic) {
  const wire::Retention none{Retention::unlimited, Retention::unlimited, Retention::unlimited};
  TopicStatus status{std::move(topic.topic),
                     raw(topic.first),
                     raw(topic.end),
                     topic.live_claims,
                     topic.shared,
                     unless_empty(std::move(topic.owner)),
                     topic.bytes,
                     limits_of(topic.retention.over(none)),
                     topic.end > Offset{0} || topic.live_claims > 0};
  status.relayed = topic.relayed.value_or(false);
  if (!topic.details) return status;
  auto& [sources, oldest_at, cuts, held_by] = *topic.details;
  status.sources = {std::move(sources.messages), std::move(sources.bytes),
                    std::move(sources.microseconds)};
  if (oldest_at) status.oldest_at = time_of(*oldest_at);
  status.cut_messages = cuts.messages;
  if (cuts.messages > 0) status.last_cut_at = time_of(cuts.last_at);
  status.held_by = unless_empty(std::move(held_by));
  return status;
}

PatternRetention status_of(wire::PatternLimits limits) {
  return {std::move(limits.pattern), limits_of(limits.retention)};
}

DurableStatus status_of(wire::DurableReport durable) {
  DurableStatus status{std::move(durable.id.name), std::move(durable.id.pattern),
                       unless_empty(std::move(durable.holder)), durable.live_claims, durable.lag};
  if (!durable.details) return status;
  status.hold = durable.details->holds;
  status.lag_time = std::max(durable.details->lag_time, Duration::zero());
  status.lost = durable.details->lost;
  status.fill = static_cast<double>(durable.details->fill) / wire::DurableDetails::whole;
  return status;
}

ClientStatus status_of(wire::ClientReport client) {
  wire::Identity& who = client.identity;
  ClientStatus status{std::move(who.name), std::move(who.host), who.pid, client.answered, {},
                      client.omitted};
  for (wire::Activity& one : client.activities) {
    status.activities.push_back({std::move(one.topic), Duty{raw(one.duty)},
                                 one.stands_by ? Role::standby : Role::owner, std::move(one.name),
                                 one.progress, one.lag});
  }
  return status;
}

}  // namespace client
}  // namespace tanist
