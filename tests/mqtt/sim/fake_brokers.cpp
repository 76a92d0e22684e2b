#include "tests/mqtt/sim/fake_brokers.hpp"

#include "client/mqtt/state/filters.hpp"

namespace tanist::mqtt::sim {

void FakeBrokers::tell_watchers() {
  for (const auto& [holder, tell] : watchers) tell();
}

Outcome FakeBrokers::store(const ApplicationMessage& message, const PublishTerms& terms) {
  Offset* last = terms.once ? &producers_[{message.topic, terms.once->first}] : nullptr;
  if (last != nullptr && terms.once->second <= *last) return {};
  const bool fails = !message.retain && scheduler.chance(failure_percent);
  if (fails && scheduler.chance(60))
    return {Outcome::Kind::refused, {Reason::quota_exceeded, "full"}};
  if (fails && scheduler.chance(50)) return {Outcome::Kind::unknown};

  if (last != nullptr) *last = terms.once->second;
  // Messages that follow each other on one topic may share a batch, and so an entry.
  if (std::exchange(last_topic_, message.topic) != message.topic || scheduler.chance(50))
    last_entry_ = last_entry_ + 1;
  Offset& end = ends_[message.topic];
  messages.push_back({message, last_entry_, std::exchange(end, end + 1), terms.retained_at});
  on_stored(message);
  tell_watchers();
  return {fails ? Outcome::Kind::unknown : Outcome::Kind::stored};
}

void FakeBrokers::append(std::string record) {
  if (!std::exchange(last_topic_, "").empty() || journal.empty() || scheduler.chance(50))
    last_entry_ = last_entry_ + 1;
  journal.emplace_back(std::move(record), Place{Offset{journal.size()}, last_entry_,
                                                scheduler.now().time_since_epoch()});
  tell_watchers();
}

std::optional<std::size_t> FakeBrokers::take_job(const std::string& filter, std::uint64_t holder) {
  Group& group = groups.at(filter);
  for (; group.next < messages.size(); ++group.next) {
    if (matches(pattern_of(filter), messages[group.next].message.topic))
      group.returned.insert(group.next);
  }
  if (group.returned.empty()) return std::nullopt;
  const std::size_t job = group.returned.extract(group.returned.begin()).value();
  group.holders[job] = holder;
  return job;
}

bool FakeBrokers::end_job(const std::string& filter, std::size_t job, std::uint64_t holder,
                          bool is_done) {
  Group& group = groups[filter];
  const auto held = group.holders.find(job);
  if (held == group.holders.end() || held->second != holder) return false;
  group.holders.erase(held);
  if (!is_done) group.returned.insert(job);
  tell_watchers();
  return true;
}

void FakeBrokers::fence(std::uint64_t holder) {
  for (const auto& [filter, group] : groups) {
    for (const auto& [job, its_holder] : std::map(group.holders))
      end_job(filter, job, holder, false);
  }
}

}  // namespace tanist::mqtt::sim
