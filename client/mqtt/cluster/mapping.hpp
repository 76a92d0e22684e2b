#pragma once

#include <tanist/client.hpp>

#include "client/mqtt/core/cluster.hpp"
#include "client/src/burst.hpp"

// Between MQTT's terms and Tanist's. docs/mqtt.md lists the headers.
namespace tanist::mqtt {

void add_to(client::Burst& burst, const ApplicationMessage& message, const PublishTerms& terms);
Arrival arrival_of(const Message& message);
Outcome outcome_of(const Receipt& receipt);

/// `if_rejected` is the reason for a refusal that is not for want of a permission.
Answer answer_to(const Exception& error, Reason if_rejected);

}  // namespace tanist::mqtt
