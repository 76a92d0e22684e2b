#include "broker/node/relay_offsets.hpp"

#include <algorithm>

namespace tanist::node {

/// An earlier leader may have used any offset below the limit, and may still be doing so (R1).
Offset RelayOffsets::end_of(const std::string& topic) const {
  const auto found = counts_.find(topic);
  return found != counts_.end() ? found->second.next : *pending_.topic_named(topic).relay_limit;
}

RelayOffsets::Count& RelayOffsets::count_of(const std::string& topic) {
  return counts_.try_emplace(topic, Count{end_of(topic)}).first->second;
}

void RelayOffsets::advance(const std::string& topic, Offset limit) {
  Count& count = count_of(topic);
  proposer_.propose(topics::AdvanceRelay{topic, count.next, limit});
  count.advanced_at = proposer_.last_index();
}

RelayOffsets::Grant RelayOffsets::take(const std::string& topic, std::uint64_t messages) {
  const topics::Topic& named = pending_.topic_named(topic);
  Count& count = count_of(topic);
  const Offset first = std::exchange(count.next, count.next + messages);
  // Early, so that a running feed never waits for the commit.
  if (count.next + limits_.relay_reserve / 2 > *named.relay_limit)
    advance(topic, count.next + limits_.relay_reserve);
  if (count.next > count.covered) {
    count.after = count.advanced_at;  // The next leader must know that these may be used (R1).
    count.covered = *named.relay_limit;
  }
  count.after = std::max(count.after, named.fencing_token);  // R2.
  return {{topic, named.generation, first, count.next}, count.after};
}

void RelayOffsets::resume(const topics::Claim& claim,
                          const std::optional<wire::RelayProgress>& progress) {
  const std::string& topic = *claim.terms.topic();
  const topics::Topic& named = pending_.topic_named(topic);
  // Under one token only this publisher has used offsets, and it has counted all that it sent (R1).
  if (progress && progress->fencing_token == named.fencing_token && !claim.terms.is_shared())
    counts_.try_emplace(topic, Count{std::clamp(progress->end, named.end, *named.relay_limit)});
  // Its answer waits for this entry. Otherwise a deposed leader could take the publisher back, and
  // count on where its successor already has (R1).
  advance(topic, *named.relay_limit);
}

void RelayOffsets::record_end(const std::string& topic) {
  const topics::Topic& named = pending_.topic_named(topic);
  if (named.is_relayed() && end_of(topic) > named.end) advance(topic, *named.relay_limit);
}

void RelayOffsets::release_if_unused(const std::string& topic) {
  if (pending_.topic_named(topic).live_claims == 0) release(topic);
}

void RelayOffsets::release(const std::string& topic) {
  const topics::Topic& named = pending_.topic_named(topic);
  if (named.is_relayed() && *named.relay_limit > named.end) advance(topic, end_of(topic));
  counts_.erase(topic);
}

}  // namespace tanist::node
