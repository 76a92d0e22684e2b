#include "broker/delivery/subscription.hpp"

#include <algorithm>

#include "broker/history/backlog.hpp"
#include "coordination/base/names.hpp"

namespace tanist::delivery {
namespace {

constexpr std::int64_t max_credit_bytes = 64_MiB;
constexpr std::size_t max_held_bytes = 48_MiB;

}  // namespace

std::shared_ptr<Bytes> PartialBatches::hold(Bytes data) {
  std::erase_if(batches_, [](const auto& hold) { return hold.expired(); });
  std::size_t bytes = data.size();
  for (const auto& hold : batches_) bytes += hold.lock()->size();
  for (; bytes > max_held_bytes && !batches_.empty(); batches_.pop_front()) {
    bytes -= std::exchange(*batches_.front().lock(), {}).size();
  }
  auto hold = std::make_shared<Bytes>(std::move(data));
  batches_.push_back(hold);
  return hold;
}

Subscription::Subscription(Sources& sources, SessionId session, wire::Subscribe request,
                           history::Seek seek)
    : sources_(sources),
      key_{session, request.subscription},
      interest_(request.interest),
      told_(request.told.as_optional()),
      credit_bytes_(std::clamp(request.credit_bytes, -2 * max_credit_bytes, max_credit_bytes)) {
  if (!interest_.durable.empty()) durable_ = {interest_.durable, pattern()};
  // A client of 0.1 would take a rewind for a deletion.
  if (request.lineage) sought_through_ = request.lineage->seen;
  if (!request.positions && request.told) sought_through_ = sources_.state.applied();
  if (request.positions) {
    std::erase_if(*request.positions, [](const wire::TopicPosition& position) {
      return position.topic.size() > max_name_bytes;
    });
  }
  scan_ = std::make_unique<Scan>(Scan{std::move(request), std::move(seek)});
}

Subscription::Cursor& Subscription::cursor_of(const std::string& topic) {
  const auto cursor = cursors_.find(topic);
  if (cursor != cursors_.end()) return cursor->second;
  return move_to({topic, sources_.state.metadata().generation_of(topic)});
}

Subscription::Cursor& Subscription::move_to(const wire::TopicPosition& position) {
  const auto [found, is_new] = cursors_.try_emplace(position.topic);
  if (is_new) position_bytes_ += wire::bytes_of_opening(position.topic);
  return found->second = {.position = position,
                          .since = followed_since(position),
                          .is_queued = found->second.is_queued};
}

/// The latest entry at which the subscriber is known to have been up to date with the topic's
/// deletions. Without a generation, its position names an entry or the last one that was deleted.
Index Subscription::followed_since(const wire::TopicPosition& position) const {
  if (position.generation != Generation{}) return Index{raw(position.generation)};
  if (position.handover == Index{0}) return sources_.state.applied();
  const auto* next = sources_.state.deletions().first_after(position.handover, position.topic);
  return next != nullptr && raw(next->generation) == raw(position.handover) ? next->entry
                                                                            : position.handover;
}

bool Subscription::is_relayed(const std::string& topic) const {
  return sources_.state.metadata().topic_named(topic).is_relayed();
}

/// A durable subscription with wildcards passes over a relayed topic.
Offset Subscription::end_of(const std::string& topic) const {
  return durable_ && is_relayed(topic) ? Offset{0} : sources_.relays.end_of(topic);
}

void Subscription::wake(const std::string& topic) {
  if (scan_) return void(scan_->changed.insert(topic));
  const bool has_messages = sources_.state.histories().contains(topic);
  if (is_served_ && (has_messages || cursors_.contains(topic))) enqueue(cursor_of(topic));
}

/// The batch or the deletion that it tells of next, or 0 if it has anything else to say, or
/// nothing. There is no rank while that batch waits for the disk.
std::optional<std::uint64_t> Subscription::rank_of(const Cursor& cursor) const {
  const auto& [topic, generation, next, handover] = cursor.position;
  const topics::State& state = sources_.state;
  const auto* deletion = state.deletions().first_after(cursor.since, topic);
  const bool was_deleted = generation == Generation{}
                               ? deletion != nullptr
                               : generation != state.metadata().generation_of(topic);
  if (was_deleted) return deletion != nullptr ? raw(deletion->entry) : 0;
  if (const auto* relayed = sources_.relays.first_reaching_past(topic, next))
    return raw(relayed->entry);
  const topics::History& history = state.history_of(topic);
  const bool is_kept = next >= history.span().first && next < history.span().end;
  if (!is_kept || sources_.store.lost_until(topic, next)) return 0;
  const std::optional<Index> entry = sources_.store.entry_at(topic, next, busy_topics());
  return entry ? std::optional(raw(*entry)) : std::nullopt;
}

void Subscription::enqueue(Cursor& cursor) {
  if (std::exchange(cursor.is_queued, true)) return;
  const bool needs_order = !interest_.latest && has_wildcard(pattern());
  queue_.emplace(needs_order ? rank_of(cursor).value_or(0) : ++turns_, &cursor);
}

/// False while it waits for the disk.
bool Subscription::take_turn() {
  // A cursor that had nothing when it was queued may have a message by now, which is later than
  // those of the others. Ranks only rise, so the first whose rank still holds is the oldest.
  while (!interest_.latest && queue_.size() > 1) {
    const std::optional<std::uint64_t> rank = rank_of(*queue_.begin()->second);
    if (!rank) return false;
    if (*rank <= std::next(queue_.begin())->first) break;
    auto first = queue_.extract(queue_.begin());
    first.key() = *rank;
    queue_.insert(std::move(first));
  }
  current_ = queue_.extract(queue_.begin()).mapped();
  return true;
}

bool Subscription::free_cursors(std::size_t count) {
  held_.reset();
  for (; count > 0 && !cursors_.empty(); --count) {
    cursors_.erase(cursors_.begin());
    if (!queue_.empty()) queue_.erase(queue_.begin());
  }
  return cursors_.empty();
}

void Subscription::add_credit(std::uint64_t bytes) {
  const auto room = static_cast<std::uint64_t>(max_credit_bytes - credit_bytes_);
  credit_bytes_ += static_cast<std::int64_t>(std::min(bytes, room));
}

bool Subscription::count_lag(LagCount& count, std::size_t& steps) const {
  if (!is_served_ || (current_ == nullptr && queue_.empty())) return true;
  for (auto next = cursors_.lower_bound(count.next_topic); next != cursors_.end(); ++next) {
    if (steps == 0) {
      count.next_topic = next->first;
      return false;
    }
    --steps;
    if (!next->second.is_queued) continue;
    const Offset end = end_of(next->first);
    const std::uint64_t lag = end - std::min(end, next->second.position.next);
    count.lag += lag;
    if (lag <= count.worst_lag) continue;
    count.worst_lag = lag;
    count.worst_topic = next->first;
  }
  return true;
}

std::uint64_t Subscription::lag_in(const std::string& topic) const {
  const auto cursor = cursors_.find(topic);
  if (cursor == cursors_.end()) return 0;
  const Offset end = end_of(topic);
  return end - std::min(end, cursor->second.position.next);
}

wire::DurableDetails Subscription::backlog_in(const std::string& topic, wire::Timestamp now) const {
  const bool has_one = cursors_.size() == 1;
  const auto cursor = has_one ? cursors_.begin() : cursors_.find(topic);
  if (cursor == cursors_.end() || interest_.latest) return {};

  // What is on its way is not lost by a trim, but would be if the connection then ended.
  const Offset next = cursor->second.position.next;
  const Offset kept = sources_.state.history_of(cursor->first).span().first;
  const Offset arrived{raw(next) - std::min<std::uint64_t>(raw(next), has_one ? in_transit : 0)};
  return history::backlog_in(sources_.store, cursor->first, std::min(next, std::max(arrived, kept)),
                             sources_.limits.retention, now);
}

Subscription::Step Subscription::step(std::size_t max_bytes, wire::Reply& reply) {
  while (is_served_ && credit_bytes_ > 0 && (current_ != nullptr || !queue_.empty())) {
    if (current_ == nullptr && !take_turn()) return Step::awaiting_disk;
    const Step step = advance(*current_, max_bytes, reply);
    if (step == Step::awaiting_disk ||
        (step == Step::delivered && (sent_bytes_ > 0 || has_skipped_)))
      return step;

    Cursor& cursor = *std::exchange(current_, nullptr);
    cursor.is_queued = has_skipped_ = false;
    if (step == Step::delivered) {
      enqueue(cursor);
      return step;
    }
    if (has_wildcard(pattern()) && cursor.position.generation == Generation{} &&
        cursor.position.next == Offset{0}) {
      position_bytes_ -= wire::bytes_of_opening(cursor.position.topic);
      cursors_.erase(std::string(cursor.position.topic));  // Its topic was deleted.
    }
  }
  return Step::idle;
}

Subscription::Step Subscription::advance(Cursor& cursor, std::size_t max_bytes,
                                         wire::Reply& reply) {
  wire::TopicPosition& position = cursor.position;
  if (const auto held = std::exchange(held_, nullptr); held && !held->empty() && sent_bytes_ > 0) {
    held_batch_.batch = std::exchange(*held, {});
    reply = deliver(position, std::exchange(held_batch_, {}), max_bytes);
    return Step::delivered;
  }
  if (std::optional<wire::Reply> notice = notice_for(cursor)) {
    reply = std::move(*notice);
    sent_bytes_ = 0;
    credit_bytes_ -= static_cast<std::int64_t>(wire::cost_of({}));
    return Step::delivered;
  }
  if (position.next >= end_of(position.topic)) return Step::idle;
  std::optional<history::StoredBatch> stored = batch_at(position);
  if (!stored) return Step::awaiting_disk;
  reply = deliver(position, std::move(*stored), max_bytes);
  return Step::delivered;
}

std::optional<history::StoredBatch> Subscription::batch_at(const wire::TopicPosition& position) {
  const auto* buffered = sources_.relays.first_reaching_past(position.topic, position.next);
  if (buffered == nullptr)
    return sources_.store.batch_at(position.topic, position.next, busy_topics());
  const wire::Relayed& relayed = buffered->relayed;
  return history::StoredBatch{{relayed.range.first, relayed.range.end},
                              {relayed.after.index, relayed.relayed_at},
                              relayed.publisher,
                              relayed.batch};
}

wire::Skip Subscription::skip(wire::TopicPosition& position, Offset to,
                              wire::SkipCause cause) const {
  sources_.counts.skipped.at(raw(cause)) += to - position.next;
  return {key_.handle,        position.topic,           position.generation,
          position.next = to, sources_.state.applied(), cause};
}

/// First the range that the subscriber will never get, and then the deletion itself.
std::optional<wire::Reply> Subscription::deletion_notice_for(Cursor& cursor) {
  wire::TopicPosition& position = cursor.position;
  const auto* deletion = sources_.state.deletions().first_after(cursor.since, position.topic);
  if (position.generation == Generation{}) {
    // A whole generation may have come and gone before it was told of any message.
    if (deletion == nullptr) {
      cursor.since = sources_.state.applied();
      return std::nullopt;
    }
    position.generation = deletion->generation;
  }
  if (deletion != nullptr && deletion->generation == position.generation) {
    if (position.next < deletion->end)
      return skip(position, deletion->end, wire::SkipCause::deletion);
    cursor.since = deletion->entry;
  }
  wire::TopicDeleted notice{key_.handle, position.topic};
  if (deletion != nullptr && cursor.since == deletion->entry) notice.entry = deletion->entry;
  if (told_ && notice.entry) told_ = std::max(*told_, *notice.entry);
  position = {position.topic};
  cursor.floor = {};
  return notice;
}

std::optional<wire::Reply> Subscription::notice_for(Cursor& cursor) {
  wire::TopicPosition& position = cursor.position;
  const topics::Topic& topic = sources_.state.metadata().topic_named(position.topic);
  if (position.generation == Generation{} || position.generation != topic.generation) {
    if (auto notice = deletion_notice_for(cursor)) return notice;
  }
  if (interest_.handovers && (topic.end > Offset{0} || !has_wildcard(pattern()))) {
    const auto due =
        std::ranges::upper_bound(topic.handovers, position.handover, {}, &wire::Handover::entry);
    if (due != topic.handovers.end() && due->at <= position.next) {
      position.handover = due->entry;
      return wire::OwnerChanged{key_.handle, position.topic, *due};
    }
  }
  if (position.next >= end_of(position.topic)) return std::nullopt;
  position.generation = topic.generation;
  return gap_notice_for(cursor);
}

std::optional<wire::Reply> Subscription::gap_notice_for(Cursor& cursor) {
  wire::TopicPosition& position = cursor.position;
  const RelayBuffer& relays = sources_.relays;
  const topics::History& history = sources_.state.history_of(position.topic);
  const Offset end = relays.end_of(position.topic);
  const auto* buffered = relays.first_reaching_past(position.topic, position.next);
  const bool relayed = is_relayed(position.topic);
  const Offset first = std::max(cursor.floor, buffered != nullptr ? buffered->relayed.range.first
                                              : relayed           ? end
                                                                  : history.span().first);
  if (position.next < first)
    return skip(position, first, relayed ? wire::SkipCause::relay : wire::SkipCause::retention);

  if (interest_.latest && !has_skipped_ && sent_bytes_ == 0) {
    const Offset newest = relayed ? relays.newest_of(position.topic)->relayed.range.first
                          : history.listed().empty() ? end - 1
                                                     : history.listed().back().first;
    has_skipped_ = position.next < newest;
    if (has_skipped_) return skip(position, end - 1, wire::SkipCause::latest);
  }
  if (relayed) return std::nullopt;
  const std::optional<Offset> lost = sources_.store.lost_until(position.topic, position.next);
  if (!lost) return std::nullopt;
  ++sources_.losses;
  return skip(position, *lost, wire::SkipCause::damage);
}

wire::Reply Subscription::deliver(wire::TopicPosition& position, history::StoredBatch stored,
                                  std::size_t max_bytes) {
  Bytes part = stored.batch.slice(sent_bytes_, max_bytes);
  // A slice would keep the whole batch in memory, for as long as a frozen reader does not read.
  if (part.size() < stored.batch.size()) part = Bytes(std::string(part.view()));
  sent_bytes_ += part.size();
  if (sent_bytes_ < stored.batch.size()) {
    held_ = sources_.partial_batches.hold(std::exchange(stored.batch, {}));
    held_batch_ = std::move(stored);
    return wire::DeliverPart{key_.handle, std::move(part)};
  }

  sent_bytes_ = 0;
  has_skipped_ = false;
  const Offset end = stored.span.end;
  sources_.counts.messages += end - std::exchange(position.next, end);
  sources_.counts.bytes += stored.batch.size();
  credit_bytes_ -= static_cast<std::int64_t>(wire::cost_of(stored.batch));
  wire::Deliver whole{key_.handle,
                      position.topic,
                      position.generation,
                      stored.span.first,
                      sources_.relays.end_of(position.topic),
                      std::move(stored.publisher),
                      std::move(part),
                      stored.stamp.entry,
                      stored.stamp.stored_at};
  if (is_relayed(position.topic)) whole.is_relayed = true;
  return whole;
}

}  // namespace tanist::delivery
