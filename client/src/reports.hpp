#pragma once

#include <tanist/reports.hpp>

#include "coordination/wire/queries.hpp"

// The wire's reports, as the public headers have them.
namespace tanist::client {

OwnerChange change_of(std::string topic, wire::Handover handover);
ClusterStatus status_of(wire::StatusReport report);
Ownership status_of(std::string_view topic, wire::OwnersReport report);
TopicStatus status_of(wire::TopicReport topic);
DurableStatus status_of(wire::DurableReport durable);
ClientStatus status_of(wire::ClientReport client);

}  // namespace tanist::client
