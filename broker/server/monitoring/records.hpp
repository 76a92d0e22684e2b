#pragma once

#include "broker/node/stats.hpp"
#include "broker/server/monitoring/json.hpp"

// The JSON of what stands in the lists of /status and /topic. It is a contract: see
// docs/monitoring.md.
namespace tanist::monitoring {

Json to_json(const wire::ClaimReport& claim);
Json to_json(const wire::DurableReport& durable);
Json to_json(const wire::GroupReport& group);
Json to_json(const wire::Warning& warning);
Json to_json(const delivery::SubscriberReport& subscriber);
Json to_json(const node::TopicSummary& topic);
Json to_json(const node::Event& event);
Json to_json(const node::Incident& incident);

/// The same in /status and in the log.
Json fields_of(const node::HandedOver& event);

Json list_of(const auto& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(to_json(item));
  return list;
}

}  // namespace tanist::monitoring
