#pragma once

#include "broker/server/monitoring/snapshot.hpp"

// What things are called, alike in metrics, in /status, in the log and for systemd.
namespace tanist::monitoring {

const char* name_of(node::Role role);
const char* name_of(wire::BrokerRole role);
const char* name_of(wire::Severity severity);
const char* name_of(node::Incident::Kind kind);
const char* name_of(wire::Cause cause);
const char* name_of(wire::SkipCause cause);
const char* name_of(wire::RefusalCode code);
const char* name_of(wire::PublishStatus status);

inline double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

inline std::int64_t unix_ms(WallTime time) { return time.time_since_epoch() / 1ms; }

/// Of a durable subscription's details or of a group, from 0 to 1.
double fill_of(const auto& backlog) {
  return static_cast<double>(backlog.fill) / wire::DurableDetails::whole;
}

/// It can follow "because".
const char* phrase_of(wire::Cause cause);

/// One line.
std::string describe(const node::HandedOver& event);

/// Nothing while its loop turns.
std::optional<std::string> why_unhealthy(const Snapshot& snapshot);

/// Nothing if the cluster can count on this broker.
std::optional<std::string> why_unready(const Snapshot& snapshot);

/// That reason, or else its part in the cluster.
std::string describe(const Snapshot& snapshot);

}  // namespace tanist::monitoring
