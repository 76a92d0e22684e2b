#include "tests/sim/relay_checker.hpp"

#include "tests/sim/checker.hpp"

namespace tanist::sim {

void RelayChecker::on_advance(const topics::AdvanceRelay& advance, Generation generation) {
  if (generation == Generation{}) return;
  Feed& feed = feeds_[generation];
  if (std::exchange(generations_[advance.topic], generation) != generation)
    feed.owners[Offset{0}] = owners_[advance.topic];
  require(feed.delivered.empty() || feed.delivered.rbegin()->first < advance.limit,
          "R1: {} gives back an offset that was delivered", advance.topic);
  feed.limit = std::max(feed.limit, advance.limit);
}

void RelayChecker::on_handover(const std::string& topic, Offset at, const std::string& owner) {
  owners_[topic] = owner;
  if (generations_[topic] == Generation{}) return;
  Feed& feed = feeds_[generations_[topic]];
  require(feed.delivered.empty() || feed.delivered.rbegin()->first < at,
          "R3: {} changes hands at offset {}, which was delivered before", topic, at);
  feed.owners[at] = owner;
}

void RelayChecker::on_deleted(const std::string& topic) { generations_.erase(topic); }

void RelayChecker::on_published(const std::string& payload, const wire::ClaimTerms& terms) {
  messages_.insert({payload, {terms}});
}

void RelayChecker::on_refused(const std::string& payload) {
  Message& message = messages_.at(payload);
  message.was_refused = true;
  require(!message.delivered_at, "P4: {} was relayed and is refused", payload);
}

void RelayChecker::on_delivered(const wire::TopicPosition& at, const std::string& payload) {
  Message& message = messages_.at(payload);
  Feed& feed = feeds_[at.generation];
  const std::pair place{at.generation, at.next};
  ++delivered_;
  require(!message.was_refused, "P4: {} was refused and is relayed", payload);
  require(at.next < feed.limit, "R1: offset {} of {} is not reserved", at.next, at.topic);
  require(feed.delivered.try_emplace(at.next, payload).first->second == payload,
          "R1: two messages have offset {} of {}", at.next, at.topic);
  require(std::exchange(message.delivered_at, place).value_or(place) == place,
          "{} is relayed twice", payload);
  const std::string& owner = std::prev(feed.owners.upper_bound(at.next))->second;
  require(owner == (message.terms.is_shared() ? "" : message.terms.publisher),
          "R2: {} has offset {} of {}, which is in the time of '{}'", message.terms.publisher,
          at.next, at.topic, owner);
}

}  // namespace tanist::sim
