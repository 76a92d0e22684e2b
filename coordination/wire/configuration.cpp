#include "coordination/wire/configuration.hpp"

#include <algorithm>

#include <fmt/ranges.h>

namespace tanist::wire {
namespace {

void insert_id(std::vector<BrokerId>& brokers, BrokerId broker) {
  brokers.insert(std::ranges::lower_bound(brokers, broker), broker);
}

/// `broker` is then in none of the lists of members.
Configuration dropping(Configuration configuration, BrokerId broker) {
  std::erase(configuration.voters, broker);
  std::erase(configuration.learners, broker);
  if (configuration.joining == broker) configuration.joining = {};
  return configuration;
}

}  // namespace

bool Configuration::is_voter(BrokerId broker) const {
  return std::ranges::binary_search(voters, broker);
}

bool Configuration::is_learner(BrokerId broker) const {
  return std::ranges::binary_search(learners, broker);
}

bool Configuration::is_removed(BrokerId broker) const {
  return std::ranges::binary_search(removed, broker);
}

std::vector<BrokerId> Configuration::members() const {
  std::vector<BrokerId> all;
  std::ranges::merge(voters, learners, std::back_inserter(all));
  return all;
}

Configuration Configuration::with_learner(BrokerId broker) const {
  Configuration next = dropping(*this, broker);
  insert_id(next.learners, broker);
  return next;
}

Configuration Configuration::with_voter(BrokerId broker) const {
  Configuration next = dropping(*this, broker);
  insert_id(next.voters, broker);
  return next;
}

Configuration Configuration::without(BrokerId broker) const {
  Configuration next = dropping(*this, broker);
  insert_id(next.removed, broker);
  return next;
}

Result<> check_configuration(const Configuration& configuration) {
  const auto& [level, voters, learners, removed, joining, changed_at, origin, stamp] =
      configuration;
  if (level > highest_level) {
    return fail(Errc::refused, "level {}, and this Tanist has the levels up to {}; upgrade it",
                level, highest_level);
  }
  std::vector<BrokerId> all;
  bool is_sound = level >= Level::one && !voters.empty() && voters.size() <= max_voters &&
                  voters.size() + learners.size() <= max_members;
  for (const std::vector<BrokerId>* list : {&voters, &learners, &removed}) {
    is_sound = is_sound && std::ranges::is_sorted(*list);
    all.insert(all.end(), list->begin(), list->end());
  }
  std::ranges::sort(all);
  if (is_sound && std::ranges::adjacent_find(all) == all.end() && all.front() != BrokerId{} &&
      all.back() <= highest_broker_id &&
      (joining == BrokerId{} || configuration.is_learner(joining)))
    return {};
  return fail(Errc::corrupt, "a configuration that contradicts itself");
}

std::string format_ids(const std::vector<BrokerId>& brokers) {
  return fmt::to_string(fmt::join(brokers, ","));
}

}  // namespace tanist::wire
