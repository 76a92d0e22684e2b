// How a subscription finds its first position in each topic. With wildcards that may be very many,
// so it goes a slice at a time, and nothing is delivered until it is done.
#include <algorithm>

#include "broker/delivery/rewind.hpp"
#include "broker/delivery/subscription.hpp"
#include "broker/topics/validate.hpp"

namespace tanist::delivery {

void Subscription::review_ownership() {
  if (!scan_) scan_ = std::make_unique<Scan>();
}

Result<> Subscription::check_can_be_served() const {
  return durable_ ? topics::check_is_stored(sources_.state.metadata(), pattern()) : Result<>();
}

void Subscription::go_on_opening(std::size_t& steps, Frames& said) {
  if (!scan_ || !resume(steps, said)) return;
  if (durable_) {
    follow_seek(said);
    const topics::Metadata& metadata = sources_.state.metadata();
    const topics::Claim* holder = metadata.owner_of(metadata.ownership_of(*durable_));
    const bool owns = holder != nullptr && holder->key == key_;
    if (!owns || is_served_) {
      if (scan_->request) said.emplace_back(subscribed({}));
      return end_scan(owns);
    }
    if (metadata.durables().at(*durable_).unpositioned) return;
  }
  if (scan_topics(steps)) {
    said.emplace_back(subscribed(std::move(scan_->openings)));
    return end_scan(true);
  }
  // A client of 0.1 takes them only all at once. One stays, since a standby's answer has none.
  std::vector<wire::Opening>& openings = scan_->openings;
  if (!told_ || openings.size() < 2) return;
  wire::Openings part{key_.handle, std::exchange(openings, {openings.back()})};
  part.openings.pop_back();
  said.emplace_back(std::move(part));
}

wire::Subscribed Subscription::subscribed(std::vector<wire::Opening> openings) const {
  return {key_.handle, std::move(openings), sources_.state.lineage()};
}

void Subscription::end_scan(bool is_served) {
  is_served_ = is_served;
  const std::unique_ptr<Scan> scan = std::move(scan_);
  for (const std::string& topic : scan->changed) wake(topic);
}

/// Takes over the positions that the subscriber has come with, and says whether it has them all.
bool Subscription::resume(std::size_t& steps, Frames& said) {
  if (!scan_->request || !scan_->request->positions) return true;
  const std::vector<wire::TopicPosition>& positions = *scan_->request->positions;
  const RewindCheck check(sources_.state, *scan_->request, scan_->seek);
  if (check.fork() && told_) told_ = std::min(*told_, *check.fork());
  for (; scan_->resumed < positions.size(); ++scan_->resumed, --steps) {
    if (steps == 0) return false;
    wire::TopicPosition position = positions[scan_->resumed];
    if (!check_topic_name(position.topic) || !matches(pattern(), position.topic)) continue;
    if (const auto to = check.rewind(position)) {
      said.emplace_back(wire::Rewind{key_.handle, position = *to});
      ++sources_.counts.rewinds;
    }
    position.handover = std::min(position.handover, check.fork().value_or(position.handover));
    move_to(position);
  }
  return true;
}

/// Makes a cursor and an opening for each topic, and says whether it has them all.
bool Subscription::scan_topics(std::size_t& steps) {
  const topics::State& state = sources_.state;
  if (!scan_->topics) {
    scan_->topics.emplace(pattern());
    forget_turns();
  }
  if (!durable_ && !scan_->request->positions)
    return scan_->topics->advance(state, steps, [this](const auto& topic) { begin_in(topic); });

  // In every slice, since a cursor for the topic that has the name now would hide its deletion.
  if (told_ && !interest_.latest) {
    const Index since = std::max(*told_, std::exchange(scan_->sliced_at, state.applied()));
    if (durable_) follow_unacknowledged_deletions(since);
    if (!durable_ && scan_->request->lineage) follow_missed_deletions(since);
  }
  return scan_->topics->advance(state, steps, [this](const auto& topic) { go_on_in(topic); }) &&
         describe_cursors(steps);
}

/// A durable subscriber may have been served before.
void Subscription::forget_turns() {
  for (const auto& [rank, cursor] : std::exchange(queue_, {})) cursor->is_queued = false;
  if (current_ != nullptr) std::exchange(current_, nullptr)->is_queued = false;
  sent_bytes_ = 0;
  has_skipped_ = false;
}

topics::Span Subscription::readable_span(const std::string& topic) const {
  return is_relayed(topic) ? sources_.relays.latest_of(topic)
                           : sources_.state.readable_span(topic, sources_.limits.retention);
}

void Subscription::begin_in(const std::string& topic) {
  const topics::State& state = sources_.state;
  const topics::Span readable = readable_span(topic);
  wire::Opening opening;
  if (is_relayed(topic)) {
    wire::Start start = interest_.start;
    if (wire::needs_search(start.kind)) {
      const RelayBuffer::Batch* newest = sources_.relays.newest_of(topic);
      const bool is_wanted = start.kind == wire::StartKind::time && newest != nullptr &&
                             newest->relayed.relayed_at >= start.value;
      start = {wire::StartKind::last, is_wanted ? 1U : 0U, start.lead_in};
    }
    opening = state.opening_within(topic, start, readable);
    if (scan_->request->until) opening.end = opening.position.next;
  } else {
    opening = scan_->seek.opening_of(state, topic, interest_.start, sources_.limits.retention);
    if (scan_->request->until) opening.end = scan_->seek.until_in(state, topic);
  }
  Cursor& cursor = move_to(opening.position);
  cursor.floor = readable.first;
  enqueue_unless_idle(cursor);
  scan_->openings.push_back(std::move(opening));
}

void Subscription::go_on_in(const std::string& topic) {
  const wire::TopicPosition& position = cursor_of(topic).position;
  if (!durable_) return;
  // Other subscribers may have moved the position on meanwhile. This one never goes back, since it
  // still has what it was sent and has not acknowledged.
  const topics::Metadata& metadata = sources_.state.metadata();
  const Offset acknowledged = metadata.acknowledged(*durable_, topic);
  const bool is_current = position.generation == metadata.generation_of(topic);
  if (acknowledged <= (is_current ? position.next : Offset{0})) return;
  const wire::Start start{wire::StartKind::offset, raw(acknowledged), 0};
  move_to(sources_.state.opening_of(topic, start, {}).position);
}

bool Subscription::describe_cursors(std::size_t& steps) {
  const bool is_new = scan_->request && !scan_->request->positions;
  std::size_t count = 0;
  for (auto next = cursors_.upper_bound(scan_->described); next != cursors_.end(); ++next) {
    if (steps == 0) return false;
    steps -= count++ % 2;  // It takes half as long as making one.
    auto& [topic, cursor] = *next;
    scan_->described = topic;
    const wire::TopicPosition& position = cursor.position;
    const bool was_deleted = position.generation != Generation{} &&
                             position.generation != sources_.state.metadata().generation_of(topic);
    scan_->openings.push_back(
        {position, position.next, was_deleted ? position.next : end_of(topic)});
    if (is_new) cursor.floor = readable_span(topic).first;
    enqueue_unless_idle(cursor);
  }
  return true;
}

void Subscription::enqueue_unless_idle(Cursor& cursor) {
  const auto& [name, generation, next, handover] = cursor.position;
  const topics::Topic& topic = sources_.state.metadata().topic_named(name);
  const bool is_idle = generation != Generation{} && generation == topic.generation &&
                       next >= end_of(name) &&
                       (!interest_.handovers || handover >= topic.fencing_token);
  if (!is_idle) enqueue(cursor);
}

/// Of topics that came and went while the subscriber was away.
void Subscription::follow_missed_deletions(Index since) {
  for (const auto* one : sources_.state.deletions().matching_after(since, pattern())) {
    if (!cursors_.contains(one->topic)) move_to({one->topic, one->generation});
  }
}

/// Of which no subscriber of the durable subscription has been told.
void Subscription::follow_unacknowledged_deletions(Index since) {
  const topics::Metadata& metadata = sources_.state.metadata();
  const Index told = std::max(since, metadata.durables().at(*durable_).told);
  for (const auto* one : sources_.state.deletions().matching_after(told, pattern())) {
    const auto known = cursors_.find(one->topic);
    const bool is_followed =
        known != cursors_.end() && known->second.position.generation != Generation{};
    if (!one->is_saved || is_followed || metadata.acknowledged(*durable_, one->topic) > Offset{0})
      continue;
    const auto position = one->positions.find(*durable_);
    move_to({one->topic, one->generation,
             position == one->positions.end() ? Offset{0} : position->second});
  }
}

/// Its own positions are from before an operator moved the durable subscription back.
void Subscription::follow_seek(Frames& said) {
  const topics::Metadata& metadata = sources_.state.metadata();
  const auto durable = metadata.durables().find(*durable_);
  if (!sought_through_ || durable == metadata.durables().end() ||
      std::exchange(*sought_through_, sources_.state.applied()) >= durable->second.sought_at)
    return;
  for (auto& [topic, cursor] : cursors_) {
    wire::TopicPosition& position = cursor.position;
    const Offset acknowledged = metadata.acknowledged(*durable_, topic);
    if (position.generation != metadata.generation_of(topic) || position.next <= acknowledged)
      continue;
    position.next = acknowledged;
    said.emplace_back(wire::Rewind{key_.handle, position});
  }
}

}  // namespace tanist::delivery
