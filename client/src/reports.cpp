#include "client/src/reports.hpp"

#include <array>

#include <tanist/subscription.hpp>

#include "coordination/base/cause_words.hpp"

namespace tanist {

const char* to_string(Role role) { return role == Role::owner ? "owner" : "standby"; }

const char* to_string(BrokerRole role) {
  return std::array{"leader", "follower", "recovering", "down", "learner"}.at(
      static_cast<std::size_t>(role));
}

const char* to_string(Cause cause) { return cause_words.at(static_cast<std::size_t>(cause)).name; }

const char* to_string(GapCause cause) {
  return std::array{"unknown", "retention", "deletion", "damage", "slow"}.at(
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

}  // namespace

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
  const auto limit = [](std::optional<std::uint64_t> set) {
    return set && *set < INT64_MAX ? *set : Retention::unlimited;
  };
  const std::uint64_t age = limit(topic.retention.microseconds);
  const Retention retention{limit(topic.retention.messages), limit(topic.retention.bytes),
                            age == Retention::unlimited ? Retention::forever : Duration(age)};
  return {std::move(topic.topic),
          raw(topic.first),
          raw(topic.end),
          topic.live_claims,
          topic.shared,
          unless_empty(std::move(topic.owner)),
          topic.bytes,
          retention};
}

DurableStatus status_of(wire::DurableReport durable) {
  return {std::move(durable.id.name), std::move(durable.id.pattern),
          unless_empty(std::move(durable.holder)), durable.live_claims, durable.lag};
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
