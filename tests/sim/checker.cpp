#include "tests/sim/checker.hpp"

#include <algorithm>

#include "broker/topics/checkpoint_records.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/overloaded.hpp"
#include "coordination/wire/batch.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::sim {
namespace {

/// A topic, or the key of a durable subscription.
bool is_junk(const std::string& name) { return name.find(Checker::junk) != std::string::npos; }

/// Each broker lists only the batches that it has yet to index.
Bytes replicated_part(const storage::Checkpoint& checkpoint) {
  auto record = *wire::codec::decode<topics::CheckpointRecord>({checkpoint.state, {}}, "");
  record.listed_after.reset();
  for (topics::TopicRecord& topic : record.topics) {
    if (topic.summary) topic.batches.clear();
  }
  return wire::codec::encode(record).head;
}

}  // namespace

void Checker::on_leading(BrokerId broker, Epoch epoch, const wire::Configuration& in_force) {
  const auto [leader, is_new] = leaders_.try_emplace(epoch, broker);
  require(leader->second == broker, "epoch {} has two leaders", epoch);
  is_upgrading_ = is_upgrading_ || in_force.level > Level::one;
  require(!is_upgrading_ || old_brokers.empty(), "the level rises while a broker runs 0.1");
  if (!is_new) return;
  std::set<BrokerId>& votes = votes_[{epoch, broker}];
  votes.insert(broker);
  const auto counted =
      std::ranges::count_if(in_force.voters, [&](BrokerId voter) { return votes.contains(voter); });
  require(2 * counted > std::ssize(in_force.voters),
          "broker {} leads epoch {} without a majority of the voters", broker, epoch);
}

/// Any broker must be able to go back to 0.1.
void Checker::check_level_one(const storage::WriteJob& job) const {
  if (is_upgrading_ || configuration.level > Level::one) return;
  require(!job.ballot_after && job.ballot.value_or(storage::Ballot{}).level == Level::one,
          "a ballot of level 2 is written at level 1");
}

void Checker::follow_configuration(wire::Configuration next, Index index) {
  std::vector<BrokerId> changed;
  std::ranges::set_symmetric_difference(configuration.voters, next.voters,
                                        std::back_inserter(changed));
  require(changed.size() <= 1 && (changed.empty() || next.changed_at == index),
          "entry {} changes the voters from {} to {}", index,
          wire::format_ids(configuration.voters), wire::format_ids(next.voters));
  require(changed.empty() || configuration.is_member(changed[0]),
          "a broker votes that was no learner");
  require(std::ranges::includes(next.removed, configuration.removed) &&
              next.level >= configuration.level,
          "entry {} takes back a removal or a level", index);
  changes_ += next.changed_at == index ? 1 : 0;
  configuration = std::move(next);
}

void Checker::on_write(const storage::WriteJob& job) {
  for (const storage::Run& run : job.runs) {
    // Its leader may have been deposed before it was seen to lead with it.
    is_upgrading_ |=
        std::ranges::any_of(run.entries, storage::is_configuration, &storage::Entry::data);
  }
  check_level_one(job);
  for (const storage::Run& run : job.runs) {
    for (const auto& [position, data] : run.entries) {
      require(written_.try_emplace(position, data).first->second == data,
              "two entries are both {} of epoch {}", position.index, position.epoch);
    }
  }
}

void Checker::on_applied(Position position) {
  if (raw(position.index) <= committed_.size()) {
    return require(committed_[raw(position.index) - 1] == position.epoch,
                   "P1: committed entry {} was replaced", position.index);
  }
  require(raw(position.index) == committed_.size() + 1 && written_.contains(position),
          "P1: entry {} is committed, but was never written", position.index);
  committed_.push_back(position.epoch);
  const Bytes& data = written_.at(position);
  if (storage::is_configuration(data))
    return follow_configuration(*storage::decode_configuration(data), position.index);
  if (!data.empty()) follow(*topics::decode_command(data), position);
}

void Checker::follow(const topics::Command& command, Position position) {
  const Index index = position.index;
  std::visit(
      Overloaded{
          [&](const topics::OpenClaim& open) {
            claims_[open.key] = {open.terms, index, true,
                                 open.terms.gapless && last_mark(open.terms.topic)};
          },
          [&](const topics::SuspendClaim& suspend) { claims_.at(suspend.key).live = false; },
          [&](const topics::ReviveClaim& revive) { claims_.at(revive.key).live = true; },
          [&](const topics::EndClaim& end) { claims_.erase(end.key); },
          [&](const topics::StoreBatch& batch) { store(batch, index); },
          [&](const topics::TrimTopics& all) {
            for (const topics::Trim& one : all.trims) trim(one);
          },
          [&](const topics::SetRetention& set) { follow_limits(set); },
          [&](const topics::SetStrength& set) {
            claims_.at(set.key).terms.strength = set.strength;
          },
          [&](const topics::ReadyClaim& ready) { claims_.at(ready.key).is_warming = false; },
          [&](const topics::MoveDurable& move) { follow_move(move); },
          [&](const topics::PositionDurable& made) { follow_positions(made); },
          [&](const topics::AdvanceRelay& advance) { follow_relay(advance, index); },
          [&](const topics::HoldDurable& hold) {
            hold.holds ? void(holds_.insert(hold.durable)) : void(holds_.erase(hold.durable));
          },
          [&](const topics::SeekDurable& seek) { follow_seek(seek); },
          [&](const topics::DeleteDurable& erase) {
            durables_.erase(erase.durable);
            holds_.erase(erase.durable);
            std::erase_if(acknowledged_,
                          [&](const auto& one) { return std::get<0>(one.first) == erase.durable; });
          },
          [&](const topics::DeleteTopic& erase) {
            Topic& topic = topics_[erase.topic];
            relays.on_deleted(erase.topic);
            deletions_[topic.generation] = {index, Offset{topic.messages.size()},
                                            configuration.level > Level::one};
            topic = {.highest_trim = topic.highest_trim,
                     .was_deleted = true,
                     .last_mark = topic.last_mark};
          },
          [&](const topics::RefuseBatch& batch) { follow_refusal(batch, position); },
          [](const auto&) {},
      },
      command);
  jobs.follow(command, index);
  if (!std::holds_alternative<topics::StoreBatch>(command) &&
      !std::holds_alternative<topics::RefuseBatch>(command) &&
      !std::holds_alternative<topics::UpdateJobs>(command))
    follow_owners(index);
}

void Checker::follow_sequence(const topics::BatchTag& tag) {
  require(std::exchange(claims_.at(tag.key).last_sequence, tag.sequence) < tag.sequence,
          "P2: batch {} of a publisher is validated after a later one", tag.sequence);
}

void Checker::follow_refusal(const topics::RefuseBatch& batch, Position position) {
  follow_sequence(batch.tag);
  Claim& claim = claims_.at(batch.tag.key);
  claim.was_rejected |= batch.status != wire::PublishStatus::standby;
  if (batch.status == wire::PublishStatus::standby) {
    require(claim.terms.gapless || !owns(batch.tag.key) || is_junk(claim.terms.topic),
            "P4: entry {} refuses the owner", position.index);
  } else if (batch.status == wire::PublishStatus::no_room) {
    const std::string& topic = claim.terms.topic;
    const bool is_too_new = topic.starts_with(once) && configuration.level == Level::one;
    require(made_on_full_disk_.contains(position) || is_too_new || limits_of(topic).is_set() ||
                held_from(topic) || is_junk(topic),
            "P2: entry {} rejects a batch for want of room, with no full disk and no promise",
            position.index);
    ++full_disk_refusals_;
  }
}

wire::Retention Checker::limits_of(const std::string& topic) {
  return topics_[topic].limits.over(matches(limited_pattern, topic) ? pattern_limits_
                                                                    : wire::Retention{});
}

void Checker::follow_limits(const topics::SetRetention& set) {
  if (has_wildcard(set.topic) && set.topic != limited_pattern) return;  // Of junk.
  wire::Retention& limits = has_wildcard(set.topic) ? pattern_limits_ : topics_[set.topic].limits;
  limits = set.changes.over(limits);
  for (const auto& [name, topic] : topics_) follow_count(name);
}

/// A new reader is held to the count at once, ahead of the trim.
void Checker::follow_count(const std::string& name) {
  Topic& topic = topics_[name];
  const std::uint64_t end = topic.messages.size();
  const std::uint64_t count = limits_of(name).messages.value_or(end);
  topic.highest_trim = std::max(topic.highest_trim, Offset{end - std::min(end, count)});
}

std::optional<Offset> Checker::held_from(const std::string& topic) {
  std::optional<Offset> first = jobs.held_from(topic);
  for (const std::string& durable : holds_) {
    if (matches(wire::DurableId::from_key(durable)->pattern, topic))
      first = std::min(first.value_or(Offset{UINT64_MAX}), acknowledged(durable, topic));
  }
  return first;
}

void Checker::follow_move(const topics::MoveDurable& move) {
  const bool is_new = durables_.insert(move.durable).second;  // Then it may begin anywhere.
  for (const wire::TopicPosition& position : move.positions) {
    const Reading reading{move.durable, position.topic, position.generation};
    if (is_new) handled_[reading] = position.next;
    require(position.next <= handled_[reading] || is_junk(position.topic),
            "a durable position in {} passes what was handled", position.topic);
    acknowledged_[reading] = position.next;
  }
}

void Checker::follow_positions(const topics::PositionDurable& made) {
  durables_.insert(made.durable);
  for (const wire::TopicPosition& position : made.positions) {
    const Reading reading{made.durable, position.topic, position.generation};
    require(acknowledged_[reading] == Offset{0} || is_junk(position.topic),
            "a durable subscription gets a first position in {} twice", position.topic);
    acknowledged_[reading] = handled_[reading] = position.next;
  }
}

/// To the history, relayed messages are trimmed as they come.
void Checker::follow_relay(const topics::AdvanceRelay& advance, Index index) {
  Topic& topic = topics_[advance.topic];
  require(raw(topic.first) == topic.messages.size() || is_junk(advance.topic),
          "P1: {} is relayed while it keeps messages", advance.topic);
  if (topic.messages.empty() && advance.end > Offset{0}) topic.generation = Generation{raw(index)};
  topic.messages.resize(raw(advance.end));
  topic.first = advance.end;
  topic.highest_trim = std::max(topic.highest_trim, advance.limit);
  relays.on_advance(advance, topic.generation);
}

void Checker::follow_seek(const topics::SeekDurable& seek) {
  require(std::ranges::none_of(
              claims_, [&](const auto& one) { return one.second.terms.topic == seek.durable; }),
          "a durable subscription is moved under its subscriber");
  sought_.insert(seek.durable);
  std::erase_if(acknowledged_,
                [&](const auto& one) { return std::get<0>(one.first) == seek.durable; });
  for (const wire::TopicPosition& position : seek.positions) {
    const Reading reading{seek.durable, position.topic, position.generation};
    acknowledged_[reading] = position.next;
    handled_[reading] = std::max(handled_[reading], position.next);
  }
}

bool Checker::owns(topics::ClaimKey key) const {
  const Claim& claim = claims_.at(key);
  const auto rank = [](const Claim& one) {
    return std::tuple(one.is_warming, -std::int64_t{one.terms.strength}, one.seniority);
  };
  return claim.live && std::ranges::none_of(claims_, [&](const auto& keyed) {
           const Claim& rival = keyed.second;
           if (!rival.live || rival.terms.topic != claim.terms.topic) return false;
           if (rival.terms.kind != claim.terms.kind) return true;
           return !claim.terms.is_shared() && rank(rival) < rank(claim);
         });
}

void Checker::follow_owners(Index index) {
  std::map<std::string, Index> owners;
  for (auto& [key, claim] : claims_) {
    const std::string& topic = claim.terms.topic;
    if (owners.contains(topic) || claim.terms.is_shared() || is_junk(topic) || !owns(key)) continue;
    claim.is_warming = false;
    owners[topic] = claim.seniority;
    if (owners_[topic] != claim.seniority)
      handovers_[index] = {topic, Offset{messages(topic).size()}, claim.terms.publisher};
  }
  for (const auto& [topic, owner] : owners_) {
    if (!owners.contains(topic)) handovers_[index] = {topic, Offset{messages(topic).size()}, ""};
  }
  owners_ = std::move(owners);
  if (const auto handover = handovers_.find(index); handover != handovers_.end())
    std::apply(std::bind_front(&RelayChecker::on_handover, &relays), handover->second);
}

void Checker::on_handover(const std::string& topic, const wire::Handover& handover) {
  require(handovers_[handover.entry] == std::tuple(topic, handover.at, handover.owner),
          "P4: a subscriber is told of a handover of {} that entry {} is not", topic,
          handover.entry);
}

void Checker::on_handled(const std::string& durable, const wire::TopicPosition& from, Offset to) {
  Offset& handled = handled_[{durable, from.topic, from.generation}];
  require(from.next <= handled, "no holder of a durable subscription has had offset {} of {}",
          handled, from.topic);
  handled = std::max(handled, to);
}

void Checker::follow_mark(const topics::StoreBatch& batch, std::optional<wire::Mark> mark) {
  const Claim& claim = claims_.at(batch.tag.key);
  if (!claim.terms.gapless) return;
  const std::optional<wire::Mark> last = std::exchange(topics_[batch.topic].last_mark, mark);
  require(mark > last, "the gapless feed {} repeats mark {}", batch.topic, *mark);
  require(!last || mark == *last + 1 || claim.was_rejected || accepts_holes_,
          "the gapless feed {} has a hole before mark {}", batch.topic, *mark);
}

void Checker::on_checkpoint(const storage::Checkpoint& checkpoint) {
  if (checkpoint.position == Position{}) return;
  require(raw(checkpoint.position.index) <= committed_.size(), "P1: a checkpoint is not committed");
  on_applied(checkpoint.position);
  if (configuration.level == Level::one) {
    const wire::Frame saved{checkpoint.state, {}};
    require(wire::codec::encode(*wire::codec::decode<topics::CheckpointRecord>(saved, ""),
                                Level::one) == saved,
            "a checkpoint of level 2 is written at level 1");
  }
  const Bytes state = replicated_part(checkpoint);
  require(checkpoints_.try_emplace(checkpoint.position.index, state).first->second == state,
          "P5: two brokers differ at entry {}", checkpoint.position.index);
}

void Checker::on_restored(const storage::Checkpoint& checkpoint) {
  on_checkpoint(checkpoint);
  last_restored_ = std::max(last_restored_, checkpoint.position.index);
}

void Checker::trim(const topics::Trim& trim) {
  Topic& topic = topics_[trim.topic];
  if (topic.generation != trim.generation) return;
  require(trim.first <= std::max(topic.first, held_from(trim.topic).value_or(trim.first)),
          "{} is trimmed to {}, past what is held", trim.topic, trim.first);
  const auto [count, bytes, age] = limits_of(trim.topic);
  const bool only_counts = count && bytes == wire::Retention::unlimited && age == bytes;
  require(!only_counts || trim.first <= topic.first ||
              topic.messages.size() - raw(trim.first) >= *count,
          "{} is cut below the limits that were set for it", trim.topic);
  topic.first = std::max(topic.first, trim.first);
  topic.highest_trim = std::max(topic.highest_trim, trim.first);
}

std::vector<std::string> Checker::kept_messages(const std::string& topic) {
  const Topic& kept = topics_[topic];
  return {kept.messages.begin() + static_cast<std::ptrdiff_t>(kept.first), kept.messages.end()};
}

void Checker::on_missed(const wire::TopicPosition& to) {
  const auto deletion = deletions_.find(to.generation);
  require(to.next <= topics_[to.topic].highest_trim ||
              (deletion != deletions_.end() && to.next <= deletion->second.end),
          "P1: {} lost messages before {} that it should keep", to.topic, to.next);
}

void Checker::on_deleted(const wire::TopicPosition& reached) {
  require(topics_[reached.topic].was_deleted, "P5: a subscriber is told that {} was deleted",
          reached.topic);
  if (reached.generation == Generation{}) return;
  const auto& [entry, end, is_saved] = deletions_.at(reached.generation);
  require(reached.next == end || (!is_saved && entry <= last_restored_),
          "P3: {} is deleted, and a subscriber is not told of offsets {} to {}", reached.topic,
          reached.next, end);
}

void Checker::store(const topics::StoreBatch& batch, Index index) {
  std::vector<std::string>& topic = topics_[batch.topic].messages;
  if (topic.empty()) topics_[batch.topic].generation = Generation{raw(index)};
  if (!batch.jobs) follow_sequence(batch.tag);
  require(batch.jobs || !claims_.at(batch.tag.key).terms.relays(), "a relayed batch is stored");
  if (is_junk(batch.topic)) return topic.resize(topic.size() + batch.count);
  entries_[generation_of(batch.topic)][batch.first_offset] = index;
  if (batch.jobs) return store_for_job(batch);
  require(owns(batch.tag.key), "P4: {} got through without owning {}", batch.publisher,
          batch.topic);
  require(raw(batch.first_offset) == topic.size(), "P3: {} has a hole at {}", batch.topic,
          topic.size());
  wire::BatchReader reader(batch.batch.view());
  while (const auto message = reader.next()) {
    const std::string& payload = topic.emplace_back(message->payload);
    Published& published = published_.at(payload);
    follow_mark(batch, message->mark);
    follow_producer(batch.topic, published);
    require(!published.refused, "P2: {} was refused and is stored", payload);
    require(!published.stored_at, "P2: {} is stored twice", payload);
    topics_[batch.topic].stamps.push_back(batch.stored_at);
    published.entry = index;
    published.stored_at = {batch.topic, Offset{topic.size() - 1}};
    require(std::exchange(last_stored_[published.publisher], published.order) < published.order,
            "P2: {} is stored out of order", payload);
  }
  follow_count(batch.topic);
}

void Checker::follow_producer(const std::string& topic, const Published& published) {
  if (!published.once) return;
  const auto [producer, sequence] = *published.once;
  require(configuration.level > Level::one, "an idempotent message is stored at level 1");
  require(!has_passed(topic, *published.once),
          "{} stores sequence {} of producer {}, which it has passed", topic, sequence, producer);
  sequences_[{topic, producer}] = sequence;
}

bool Checker::has_passed(const std::string& topic, wire::ProducerSequence message) const {
  const auto highest = sequences_.find({topic, message.producer});
  return highest != sequences_.end() && message.sequence <= highest->second;
}

void Checker::store_for_job(const topics::StoreBatch& batch) {
  require(std::ranges::none_of(claims_,
                               [&](const auto& one) {
                                 const Claim& claim = one.second;
                                 return claim.live && claim.terms.topic == batch.topic &&
                                        !claim.terms.is_shared();
                               }),
          "P4: a job's batch gets through beside the owner of {}", batch.topic);
  wire::BatchReader reader(batch.batch.view());
  while (const auto message = reader.next())
    topics_[batch.topic].messages.emplace_back(message->payload);
}

void Checker::on_published(const std::string& payload, const std::string& publisher, bool gapless) {
  published_.insert({payload, {publisher, published_.size() + 1, gapless}});
}

std::string Checker::on_published_once(const std::string& topic, wire::ProducerSequence message) {
  std::string payload = fmt::format("{} {}.{}", topic, message.producer, message.sequence);
  // Its order is that of its producer, and not that of any one publisher.
  on_published(payload, payload, false);
  published_.at(payload).once = message;
  return payload;
}

void Checker::on_settled(const std::string& topic, const std::string& payload,
                         const client::Settled& settled, std::uint64_t position) {
  if (relays.knows(payload)) {
    const bool may_be_relayed = settled.outcome == client::PublishOutcome::committed ||
                                settled.outcome == client::PublishOutcome::unknown;
    return may_be_relayed ? void() : relays.on_refused(payload);
  }
  Published& published = published_.at(payload);
  if (settled.is_duplicate) {
    return require(published.once && has_passed(topic, *published.once),
                   "{} is taken for a duplicate, and is none", payload);
  }
  if (settled.outcome == client::PublishOutcome::committed)
    return void(on_delivered(topic, payload, settled.first_offset + position));
  if (settled.outcome == client::PublishOutcome::unknown) return;
  const auto blames = [&](std::string_view cause) {
    return settled.cause.find(cause) != std::string::npos;
  };
  require(!blames("--max-message") || payload.size() > max_message_bytes,
          "P2: a message of {} bytes is rejected as too large", payload.size());
  require(!blames("full") || full_disk_refusals_ > 0, "P2: {} is rejected, and no disk was full",
          payload);
  if (published.gapless || published.once) return;  // It may be sent again, as the owner's.
  published.refused = true;
  require(!published.stored_at, "P2: {} is stored and was refused", payload);
}

void Checker::on_started_at(Index entry, const wire::TopicPosition& first) {
  if (first.next <= topics_[first.topic].highest_trim) return;
  const auto later = entries_[first.generation].lower_bound(first.next);
  require(std::prev(later)->second < entry, "a start at entry {} skips offset {} of {}", entry,
          first.next - 1, first.topic);
}

bool Checker::keeps_since(const std::string& topic, Index entry) {
  const Topic& kept = topics_[topic];
  return raw(kept.first) < kept.messages.size() &&
         entries_.at(kept.generation).rbegin()->second >= entry;
}

Index Checker::on_delivered(const std::string& topic, const std::string& payload, Offset offset) {
  const Published& published = published_.at(payload);
  require(published.stored_at == std::pair(topic, offset),
          "P3: a client has {} at offset {} of {}, and the committed log does not", payload, offset,
          topic);
  return published.entry;
}

}  // namespace tanist::sim
