#include "coordination/wire/level_one.hpp"

namespace tanist::wire::level_one {

Offer implied_offer() { return {Level::one, "0.1.0"}; }

Reply translate(Reply reply) {
  // It has sent no lineage, so it is rewound to offset 0, just as a deletion does.
  if (auto* rewind = std::get_if<Rewind>(&reply))
    return TopicDeleted{rewind->subscription, std::move(rewind->position.topic)};

  // It takes every broker for a voter.
  auto* answer = std::get_if<Answer>(&reply);
  if (auto* status = answer != nullptr ? std::get_if<StatusReport>(&answer->report) : nullptr) {
    std::erase_if(status->brokers, [](const BrokerReport& broker) {
      return broker.details && !broker.details->is_voter;
    });
  }
  return reply;
}

void complete(StatusReport& report) {
  if (report.level) return;
  report.level = Level::one;
  for (BrokerReport& broker : report.brokers) {
    broker.details = BrokerDetails{
        .version = broker.id == report.leader ? implied_offer().version : "",
        .is_voter = true,
        .is_caught_up = broker.role == BrokerRole::leader || broker.role == BrokerRole::follower};
  }
}

}  // namespace tanist::wire::level_one
