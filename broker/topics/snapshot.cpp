// Turns a `State` into a checkpoint's records, and back.
#include <algorithm>

#include "broker/topics/checkpoint_records.hpp"
#include "broker/topics/state.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::topics {
namespace {

ClaimRecord record_of(const Claim& claim) {
  const Terms& t = claim.terms;
  const wire::ClaimTerms terms{key_of(t.target), t.publisher, t.strength, t.kind,
                               t.lease,          t.deadline,  t.gapless};
  ClaimRecord record{claim.key.session, claim.key.handle,   terms,
                     claim.seniority,   claim.live,         claim.is_idle,
                     claim.is_warming,  claim.next_sequence};
  if (t.relays) record.terms.relay = true;
  for (const CachedAck& ack : claim.acks)
    record.acks.push_back({ack.sequence, ack.status, ack.first_offset});
  return record;
}

Claim claim_of(const ClaimRecord& record) {
  Claim claim{{record.session, record.handle},
              terms_of(record.terms),
              record.seniority,
              record.live,
              record.is_idle,
              record.is_warming,
              record.next_sequence};
  for (const AckRecord& ack : record.acks)
    claim.acks.push_back({ack.sequence, ack.status, ack.first_offset});
  return claim;
}

TopicRecord record_of(const std::string& name, const Topic& topic, const History& history) {
  TopicRecord record{name,
                     topic.generation,
                     topic.retention,
                     topic.last_mark,
                     topic.fencing_token,
                     topic.handovers,
                     history.span().first,
                     history.span().end,
                     history.total_bytes(),
                     {},
                     history.last_key()};
  record.batches.reserve(history.listed().size());
  for (const Batch& batch : history.listed())
    record.batches.push_back({batch.first, batch.entry, batch.stored_at, batch.bytes_before});
  if (const auto& [usage, oldest, cuts] = history.summary(); record.end > Offset{0})
    record.summary =
        SummaryRecord{usage.bytes, usage.batches, oldest.entry, oldest.stored_at, cuts};
  if (topic.relay_limit) record.relay_limit = *topic.relay_limit;
  return record;
}

DeletionRecord record_of(const Deletions::Deletion& deletion) {
  DeletionRecord record{deletion.topic, deletion.entry, deletion.generation, deletion.end};
  for (const auto& [durable, next] : deletion.positions)
    record.positions.push_back({durable.key(), next});
  return record;
}

Deletions::Deletion deletion_of(const DeletionRecord& record) {
  Deletions::Deletion deletion{record.topic, record.entry, record.generation, record.end};
  for (const auto& [key, next] : record.positions)
    deletion.positions[DurableId::from_key(key).value_or(DurableId{})] = next;
  return deletion;
}

GroupRecord record_of(const Group& group) {
  GroupRecord record{group.id(), group.settings(), group.totals()};
  for (const auto& [topic, partition] : group.partitions()) {
    record.partitions.push_back({topic, partition.frontier, partition.unsettled});
    record.partitions.back().jobs.reserve(partition.jobs.size());
    for (const auto& [offset, job] : partition.jobs)
      record.partitions.back().jobs.push_back({offset, job});
  }
  return record;
}

Group group_of(const GroupRecord& record) {
  Group::Partitions partitions;
  for (const PartitionRecord& one : record.partitions) {
    Partition& partition = partitions[one.topic] = {one.frontier, one.unsettled};
    for (const auto& [offset, job] : one.jobs) partition.jobs.emplace(offset, job);
  }
  return {record.id, record.settings, std::move(partitions), record.totals};
}

History history_from(TopicRecord record) {
  std::vector<Batch> batches;
  batches.reserve(record.batches.size());
  for (const BatchRecord& batch : std::exchange(record.batches, {}))
    batches.push_back({batch.first, batch.entry, batch.stored_at, batch.bytes_before});
  std::optional<History::Summary> summary;
  if (const auto& kept = record.summary)
    summary = {{kept->bytes, kept->batches}, {kept->oldest_entry, kept->oldest_at}, kept->cuts};
  return {
      {record.first, record.end}, record.total_bytes, std::move(batches), record.last_key, summary};
}

/// What `State` relies on when it looks things up. A checksum does not vouch for a peer's logic.
bool is_sound(const TopicRecord& topic, const std::vector<wire::EpochStart>& epoch_starts,
              Index applied, Level level) {
  const std::vector<BatchRecord>& batches = topic.batches;
  const bool lists_all = !topic.summary;
  if (topic.last_key >= topic.end || (level == Level::one && !lists_all)) return false;
  if (topic.relay_limit && (*topic.relay_limit < topic.end || topic.first < topic.end))
    return false;
  if (batches.empty()) return lists_all ? topic.first == topic.end : topic.first <= topic.end;
  const auto out_of_order = [&](const BatchRecord& a, const BatchRecord& b) {
    return a.first >= b.first || a.entry >= b.entry || (lists_all && a.stored_at > b.stored_at) ||
           a.bytes_before > b.bytes_before;
  };
  return std::ranges::adjacent_find(batches, out_of_order) == batches.end() &&
         (batches.front().first <= topic.first || !lists_all) && topic.first < topic.end &&
         batches.back().first < topic.end && batches.back().entry <= applied &&
         batches.back().bytes_before <= topic.total_bytes && !epoch_starts.empty() &&
         epoch_starts.front().index <= batches.front().entry;
}

bool is_sound(const GroupRecord& group) {
  return std::ranges::all_of(group.partitions, [](const PartitionRecord& partition) {
    return std::ranges::all_of(
        partition.jobs, [&](const JobRecord& job) { return job.offset < partition.frontier; });
  });
}

}  // namespace

storage::Checkpoint State::snapshot() const {
  // A record at a time, since a whole `CheckpointRecord` would be a second copy of everything.
  wire::codec::Encoder encoder(level());
  CheckpointRecord tagged{.deletions = std::vector<DeletionRecord>()};
  if (configuration_) tagged.configuration = *configuration_;
  for (const Deletions::Deletion& deletion : deletions_) {
    if (deletion.is_saved) tagged.deletions->push_back(record_of(deletion));
  }
  if (timeline_.last != 0 || !timeline_.steps.empty()) tagged.timeline = timeline_;
  if (const auto& patterns = metadata_.pattern_limits().all(); !patterns.empty())
    tagged.pattern_limits = patterns;
  if (listed_after_ != Index{0}) tagged.listed_after = listed_after_;
  if (!metadata_.groups().empty()) tagged.groups.emplace();
  for (const auto& [name, group] : metadata_.groups()) tagged.groups->push_back(record_of(group));
  if (metadata_.producers().size() > 0) tagged.producers = metadata_.producers().records();
  encoder.begin_record(tagged);
  encoder.write(epoch_starts_);
  encoder.write(static_cast<std::uint32_t>(metadata_.claims().size()));
  for (const auto& [key, claim] : metadata_.claims()) encoder.write(record_of(claim));

  std::vector<DurableRecord> durables;
  std::vector<TopicRecord> claimed;
  for (const auto& [id, durable] : metadata_.durables()) {
    durables.push_back({id.key()});
    if (durable.told != Index{0}) durables.back().told = durable.told;
    if (durable.holds) durables.back().holds = true;
    if (durable.sought_at != Index{0}) durables.back().sought_at = durable.sought_at;
    if (durable.unpositioned) durables.back().unpositioned = *durable.unpositioned;
    for (const auto& [topic, next] : durable.positions)
      durables.back().positions.push_back({topic, next});
    if (!durable.ranking.empty()) claimed.push_back(record_of(id.key(), Topic{durable}, {}));
  }
  encoder.write(static_cast<std::uint32_t>(metadata_.topics().size() + claimed.size()));
  auto durable = claimed.begin();
  for (const auto& [name, topic] : metadata_.topics()) {
    while (durable != claimed.end() && durable->name < name) encoder.write(*durable++);
    encoder.write(record_of(name, topic, history_of(name)));
  }
  while (durable != claimed.end()) encoder.write(*durable++);
  encoder.write(durables);
  return {applied_, encoder.finish().head};
}

Result<State> State::restore(const storage::Checkpoint& checkpoint) {
  State state;
  if (checkpoint.position == Position{}) return state;
  auto records = wire::codec::decode<CheckpointRecord>({checkpoint.state, {}}, "checkpoint");
  TRY(records);
  const Error unsound = fail(Errc::corrupt, "a checkpoint that contradicts itself");
  if (!std::ranges::is_sorted(records->epoch_starts, {}, &wire::EpochStart::index)) return unsound;
  if (records->configuration)
    TRY(check_configuration(state.configuration_.emplace(*records->configuration)));
  Index deleted_at{};
  for (const DeletionRecord& one : records->deletions.value_or(std::vector<DeletionRecord>())) {
    if (std::exchange(deleted_at, one.entry) >= one.entry) return unsound;
    state.deletions_.add(deletion_of(one));
  }

  Metadata::Topics topics;
  Metadata::Durables durables;
  for (TopicRecord& record : records->topics) {
    if (!is_sound(record, records->epoch_starts, checkpoint.position.index, state.level()))
      return unsound;
    const Ownership ownership{record.fencing_token, std::move(record.handovers)};
    if (const auto id = DurableId::from_key(record.name)) {
      durables[*id] = {ownership};
      continue;
    }
    const Topic topic{ownership,        record.end,       record.generation,
                      record.retention, record.last_mark, record.relay_limit};
    if (topics.contains(record.name)) return unsound;
    topics[record.name] = topic;
    if (record.end == Offset{0}) continue;
    History& history = state.histories_[record.name];
    history = history_from(std::move(record));
    state.usage_ = state.usage_ + history.usage();
  }
  for (const DurableRecord& record : records->durables) {
    const auto id = DurableId::from_key(record.key);
    if (!id) return unsound;
    durables[*id].told = record.told.value_or(Index{0});
    durables[*id].holds = record.holds.value_or(false);
    durables[*id].sought_at = record.sought_at.value_or(Index{0});
    durables[*id].unpositioned = record.unpositioned;
    auto& positions = durables[*id].positions;
    for (const auto& [topic, next] : record.positions) positions[topic] = next;
  }
  std::vector<Claim> claims;
  std::ranges::transform(std::exchange(records->claims, {}), std::back_inserter(claims), claim_of);
  Metadata::Groups groups;
  if (records->groups) {
    for (const GroupRecord& one : *records->groups) {
      if (!is_sound(one) || !groups.emplace(one.id.name, group_of(one)).second) return unsound;
    }
  }
  PatternLimits patterns;
  if (records->pattern_limits) {
    for (const auto& [pattern, limits] : *records->pattern_limits) patterns.change(pattern, limits);
  }
  Producers producers;
  if (records->producers) {
    for (const auto& [topic, highest] : *records->producers) producers.note_stored(topic, highest);
  }
  auto metadata = Metadata::restore(std::move(topics), std::move(claims), std::move(durables),
                                    std::move(groups), std::move(patterns), std::move(producers));
  TRY(metadata);
  state.metadata_ = std::move(*metadata);
  state.timeline_ = records->timeline.value_or(Timeline{});
  state.listed_after_ = records->listed_after.value_or(Index{0});
  state.applied_ = checkpoint.position;
  state.epoch_starts_ = std::move(records->epoch_starts);
  return state;
}

}  // namespace tanist::topics
