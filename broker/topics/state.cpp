#include "broker/topics/state.hpp"

#include <algorithm>

#include "coordination/base/names.hpp"

namespace tanist::topics {
namespace {

/// `count` messages before `offset`, or as far back as the topic goes.
Offset back_from(Offset offset, std::uint64_t count, Span kept) {
  return offset <= kept.first ? offset : offset - std::min(count, offset - kept.first);
}

}  // namespace

Position position_in(const std::vector<wire::EpochStart>& epoch_starts, Index index) {
  const auto later = std::ranges::upper_bound(epoch_starts, index, {}, &wire::EpochStart::index);
  return {later == epoch_starts.begin() ? Epoch{0} : std::prev(later)->epoch, index};
}

Result<Change> State::apply(const storage::Entry& entry) {
  CHECK(entry.position.index == applied() + 1);
  if (entry.position.epoch != applied_.epoch)
    epoch_starts_.push_back({entry.position.epoch, entry.position.index});
  applied_ = entry.position;
  if (entry.data.empty()) return Change{};
  if (storage::is_configuration(entry.data)) return configure(entry.data);

  auto command = decode_command(entry.data);
  TRY(command);
  std::optional<Target> reranked = metadata_.claims_changed_by(*command);
  if (const auto* deleted = std::get_if<DeleteTopic>(&*command)) note_deletion(deleted->topic);
  TRY(metadata_.apply(applied(), *command));
  if (auto* stored = std::get_if<StoreBatch>(&*command))
    return store(std::move(*stored), entry.data.size());
  if (auto* advance = std::get_if<AdvanceRelay>(&*command))
    return advance_relay(std::move(*advance));
  if (auto* deleted = std::get_if<DeleteTopic>(&*command)) {
    trim({deleted->topic, {}, Offset{UINT64_MAX}});
    histories_.erase(deleted->topic);
    return Change{Change::Kind::messages, std::move(deleted->topic)};
  }
  if (const auto* trims = std::get_if<TrimTopics>(&*command)) {
    for (const Trim& one : trims->trims) {
      // Its outcome would depend on what this broker has listed (P5).
      if (level() > Level::one && !one.effect) return fail(Errc::corrupt, "a trim of level 1");
      if (one.generation == metadata_.generation_of(one.topic)) trim(one);
    }
  }
  if (const auto* sought = std::get_if<SeekDurable>(&*command))
    reranked = target_of(sought->durable);
  if (const auto* made = std::get_if<PositionDurable>(&*command); made != nullptr && !made->rest)
    reranked = target_of(made->durable);
  if (const auto* redriven = std::get_if<RedriveGroup>(&*command))
    reranked = metadata_.find_group(redriven->group)->id();
  return reranked ? Change{Change::Kind::claims, std::move(*reranked)} : Change{};
}

Result<Change> State::advance_relay(AdvanceRelay command) {
  if (history_of(command.topic).span().size() > 0)
    return fail(Errc::corrupt, "relayed offsets of a topic that keeps messages");
  if (command.end > Offset{0}) histories_[command.topic].pass_to(command.end);
  return Change{Change::Kind::messages, std::move(command.topic)};
}

Change State::store(StoreBatch batch, std::size_t entry_bytes) {
  History& history = histories_[batch.topic];
  Stamp stamp{applied(), batch.stored_at};
  std::size_t bytes = batch.batch.size();
  if (level() == Level::one) {
    // As Tanist 0.1 keeps them: whole entries, with times that never fall.
    bytes = entry_bytes;
    if (!history.listed().empty())
      stamp.stored_at = std::max(stamp.stored_at, history.listed().back().stored_at);
  } else {
    timeline_.add(stamp);
  }
  history.add(batch.count, stamp, bytes);
  if (batch.last_key) history.note_key(batch.first_offset + *batch.last_key);
  usage_ = usage_ + Usage{bytes, 1};
  return {Change::Kind::messages, std::move(batch.topic), batch.count, batch.batch.size()};
}

void State::note_deletion(const std::string& name) {
  const Topic& topic = metadata_.topic_named(name);
  if (topic.end == Offset{0}) return;
  Deletions::Deletion deletion{name,      applied(), topic.generation,
                               topic.end, {},        level() > Level::one};
  for (const auto& [id, durable] : metadata_.durables()) {
    if (durable.positions.contains(name)) deletion.positions[id] = durable.positions.at(name);
  }
  deletions_.add(std::move(deletion));
}

Result<Change> State::configure(const Bytes& data) {
  Result<wire::Configuration> next = storage::decode_configuration(data);
  TRY(next);
  if (has_just_begun_epoch()) epoch_starts_.back().stamp = next->stamp;
  if (level() == Level::one && !histories_.empty()) timeline_.begin_stretch(applied());
  configuration_ = std::move(*next);
  return Change{};
}

wire::Lineage State::lineage() const {
  const auto latest =
      std::span(epoch_starts_).last(std::min(epoch_starts_.size(), wire::Lineage::max_epochs));
  return {{latest.begin(), latest.end()}, applied()};
}

Index State::last_shared_with(const wire::Lineage& lineage) const {
  // Two logs with the same start of an epoch are the same until either leaves it (Log Matching).
  Index their_end{UINT64_MAX};
  for (auto theirs = lineage.epochs.rbegin(); theirs != lineage.epochs.rend(); ++theirs) {
    const auto ours =
        std::ranges::lower_bound(epoch_starts_, theirs->index, {}, &wire::EpochStart::index);
    if (ours != epoch_starts_.end() && *ours == *theirs)
      return std::min(their_end,
                      ours + 1 == epoch_starts_.end() ? applied() : (ours + 1)->index - 1);
    their_end = theirs->index - 1;
  }
  return Index{0};
}

void State::trim(const Trim& trim) {
  const auto found = histories_.find(trim.topic);
  if (found == histories_.end()) return;
  History& history = found->second;
  const Usage before = history.usage();
  history.trim(trim.first, level() > Level::one ? trim.effect.as_optional() : std::nullopt);
  usage_ = usage_ - before + history.usage();
  freed_bytes_ += before.bytes - std::min(before.bytes, history.bytes());
}

void State::unlist_through(Index entry) {
  CHECK(level() > Level::one);
  if (entry <= listed_after_) return;
  listed_after_ = entry;
  for (auto& [topic, history] : histories_) history.unlist_through(entry);
}

void State::end_claims() {
  // The standbys first, or each would take over for a moment.
  std::vector<std::pair<bool, ClaimKey>> claims;
  for (const auto& [key, claim] : metadata_.claims())
    claims.emplace_back(metadata_.owns(claim), key);
  std::ranges::sort(claims);
  for (const auto& [owns, key] : claims)
    CHECK(metadata_.apply(applied() + 1, EndClaim{key, Cause::expired}));
}

const History& State::history_of(std::string_view topic) const {
  static const History none;
  const auto found = histories_.find(topic);
  return found == histories_.end() ? none : found->second;
}

std::vector<Position> State::listed_entries() const {
  std::vector<Position> listed;
  if (level() == Level::one) listed.reserve(usage_.batches);
  for (const auto& [topic, history] : histories_) {
    for (const Batch& batch : history.listed()) listed.push_back(position_of(batch));
  }
  return listed;
}

Span State::readable_span(const std::string& topic, const wire::Retention& defaults) const {
  const History& history = history_of(topic);
  Offset first = history.first_within(
      metadata_.limits_of(topic).over(defaults).messages.value_or(wire::Retention::unlimited));
  if (const auto hold = metadata_.hold_on(topic))
    first = std::clamp(hold->position, history.span().first, first);
  return {first, history.span().end};
}

std::vector<std::string> State::topics_matching(const std::string& pattern) const {
  std::vector<std::string> topics;
  std::size_t steps = SIZE_MAX;
  TopicScan(pattern).advance(*this, steps, [&](const std::string& one) { topics.push_back(one); });
  return topics;
}

bool TopicScan::advance(const State& state, std::size_t& steps,
                        const std::function<void(const std::string&)>& visit) {
  if (is_done_) return true;
  if (!has_wildcard(pattern_)) {
    visit(pattern_);
    return is_done_ = true;
  }
  const State::Histories& histories = state.histories();
  const std::string_view prefix = literal_prefix(pattern_);
  auto next = after_.empty() ? histories.lower_bound(prefix) : histories.upper_bound(after_);
  for (; next != histories.end() && next->first.starts_with(prefix); ++next, --steps) {
    if (steps == 0) return false;
    if (matches(pattern_, after_ = next->first)) visit(after_);
  }
  return is_done_ = true;
}

wire::Opening State::opening_within(const std::string& topic, wire::Start start, Span kept) const {
  Offset offset{start.value};
  if (start.kind == wire::StartKind::last) offset = back_from(kept.end, start.value, kept);
  if (start.kind == wire::StartKind::key) offset = history_of(topic).last_key().value_or(kept.end);

  // A reader of the history hears of the handovers within it; any other, only of new ones.
  const Topic& named = metadata_.topic_named(topic);
  const bool reads_history =
      offset < kept.end || (start.kind == wire::StartKind::last && start.value > 0);
  Index known{};
  for (const wire::Handover& handover : named.handovers) {
    if (handover.at < offset || !reads_history) known = handover.entry;
  }
  // With no generation to go by, this is how a later leader knows which deletions are news.
  if (named.end == Offset{0} && (named.handovers.empty() || known == named.handovers.back().entry))
    known = applied();
  return {
      {topic, named.generation, back_from(offset, start.lead_in, kept), known}, offset, kept.end};
}

}  // namespace tanist::topics
