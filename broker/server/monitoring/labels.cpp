#include "broker/server/monitoring/labels.hpp"

#include "coordination/base/cause_words.hpp"
#include "coordination/base/text.hpp"

namespace tanist::monitoring {
namespace {

/// The loop takes a snapshot every second.
constexpr Duration longest_stall = 5s;

static_assert(cause_words.size() == node::PerValue<wire::Cause>().size());

template <class Enum, class... Names>
const char* pick(Enum value, Names... names) {
  static_assert(sizeof...(names) == node::PerValue<Enum>().size());
  return std::array{names...}.at(raw(value));
}

std::optional<std::string> reason_for(node::Readiness readiness) {
  switch (readiness) {
    case node::Readiness::ready:
      break;
    case node::Readiness::recovering:
      return "recovering: it cannot vote until the others have brought it up to date";
    case node::Readiness::no_leader:
      return "it hears no leader";
    case node::Readiness::no_majority:
      return "it leads, but no majority of the brokers answers";
    case node::Readiness::stalled:
      return "it leads, but its entries or heartbeats get to no majority";
    case node::Readiness::starting_epoch:
      return "it was elected, and does not serve yet";
    case node::Readiness::handing_over:
      return "it is handing the leadership over";
    case node::Readiness::catching_up:
      return "it is catching up with the leader";
    case node::Readiness::repairing:
      return "it is checking its history, or fetching what that lacks";
    case node::Readiness::no_zookeeper:
      return "it has no connection to ZooKeeper, and so cannot be elected";
    case node::Readiness::disk_full:
      return "its disk has less room than --min-free";
    case node::Readiness::disk_stalled:
      return "its disk has stalled";
    case node::Readiness::not_added:
      return "it waits to be added with 'tanist brokers add'";
  }
  return std::nullopt;
}

}  // namespace

const char* name_of(node::Role role) {
  return pick(role, "starting", "recovering", "follower", "leader", "isolated", "learner");
}

const char* name_of(wire::BrokerRole role) {
  return pick(role, "leader", "follower", "recovering", "down", "learner");
}

const char* name_of(wire::Severity severity) {
  return pick(severity, "notice", "warning", "critical");
}

const char* name_of(node::Incident::Kind kind) {
  return pick(kind, "no_leader", "no_zookeeper", "broker_down");
}

const char* name_of(wire::Cause cause) { return cause_words.at(raw(cause)).name; }

const char* phrase_of(wire::Cause cause) { return cause_words.at(raw(cause)).phrase; }

const char* name_of(wire::SkipCause cause) {
  return pick(cause, "retention", "deletion", "damage", "latest", "relay");
}

const char* name_of(wire::RefusalCode code) { return pick(code, "other", "forbidden", "busy"); }

const char* name_of(wire::PublishStatus status) {
  return pick(status, "committed", "standby", "too_large", "no_room", "duplicate");
}

std::string describe(const node::HandedOver& event) {
  const wire::Handover& handover = event.handover;
  const auto who = [](const std::string& name) { return name.empty() ? "nobody" : quote(name); };
  return fmt::format("topic {} went from {} to {} at offset {}, because {}", quote(event.topic),
                     who(handover.previous), who(handover.owner), handover.at,
                     phrase_of(handover.cause));
}

std::optional<std::string> why_unhealthy(const Snapshot& snapshot) {
  // A broker that is starting takes no snapshots, and may have much to read.
  const Duration age = steady_now() - snapshot.taken_at;
  if (snapshot.stats.role == node::Role::starting || age < longest_stall) return std::nullopt;
  return fmt::format("its event loop has not turned for {} s", age / 1s);
}

std::optional<std::string> why_unready(const Snapshot& snapshot) {
  if (auto stall = why_unhealthy(snapshot)) return stall;
  if (!snapshot.unready_reason.empty()) return snapshot.unready_reason;
  return reason_for(snapshot.stats.readiness);
}

std::string describe(const Snapshot& snapshot) {
  if (const auto reason = why_unready(snapshot)) return "not ready: " + *reason;
  const node::Stats& stats = snapshot.stats;
  if (stats.role == node::Role::leader) return fmt::format("ready: leading epoch {}", stats.epoch);
  return fmt::format("ready: following broker {} in epoch {}", *stats.leader, stats.epoch);
}

}  // namespace tanist::monitoring
