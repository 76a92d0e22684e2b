#include "broker/delivery/feed.hpp"

#include <algorithm>

#include "coordination/base/names.hpp"

namespace tanist::delivery {
namespace {

constexpr std::int64_t max_credit_bytes = 64_MiB;
constexpr std::size_t max_held_bytes = 48_MiB;

}  // namespace

std::shared_ptr<Bytes> Holds::hold(Bytes data) {
  std::erase_if(holds_, [](const auto& hold) { return hold.expired(); });
  std::size_t bytes = data.size();
  for (const auto& hold : holds_) bytes += hold.lock()->size();
  for (; bytes > max_held_bytes && !holds_.empty(); holds_.pop_front()) {
    bytes -= std::exchange(*holds_.front().lock(), {}).size();
  }
  auto hold = std::make_shared<Bytes>(std::move(data));
  holds_.push_back(hold);
  return hold;
}

Feed::Feed(Sources& sources, SessionId session, const wire::Subscribe& request)
    : sources_(sources),
      key_{session, request.subscription},
      interest_(request.interest),
      seat_(interest_.durable.empty() ? "" : wire::Seat{interest_.durable, pattern()}.name()),
      is_served_(seat_.empty()),
      credit_bytes_(std::clamp(request.credit_bytes, -2 * max_credit_bytes, max_credit_bytes)) {}

wire::Subscribed Feed::open(const wire::Subscribe& request) {
  for (const wire::Place& place : request.places.value_or(std::vector<wire::Place>())) {
    if (check_topic_name(place.topic) && matches(pattern(), place.topic)) move_to(place);
  }
  wire::Subscribed subscribed{key_.handle, {}};
  if (!seat_.empty()) {
    subscribed = review_seat().value_or(subscribed);
  } else if (request.places) {
    subscribed = describe();
  } else {
    for (const std::string& topic : sources_.state.topics_matching(pattern())) {
      subscribed.openings.push_back(
          sources_.state.opening_of(topic, interest_.start, sources_.limits.retention));
      enqueue(move_to(subscribed.openings.back().place));
    }
  }
  if (!request.places) limit_by_count();
  return subscribed;
}

void Feed::limit_by_count() {
  for (auto& [topic, cursor] : cursors_)
    cursor.floor = sources_.state.readable_span(topic, sources_.limits.retention).first;
}

std::optional<wire::Subscribed> Feed::review_seat() {
  const topics::Ledger& ledger = sources_.state.ledger();
  const topics::Claim* holder = ledger.owner_of(seat_);
  const bool was_served = std::exchange(is_served_, holder != nullptr && holder->key == key_);
  if (was_served || !is_served_) return std::nullopt;

  // Others may have held the seat meanwhile. What this one has got and not acknowledged, it still
  // has.
  for (const std::string& topic : sources_.state.topics_matching(pattern())) {
    const Offset acknowledged = ledger.acknowledged(seat_, topic);
    const wire::Place& place = cursor_of(topic).place;
    const bool is_current = place.generation == ledger.generation_of(topic);
    if (acknowledged > (is_current ? place.next : Offset{0})) {
      const wire::Start start{wire::StartKind::offset, raw(acknowledged), 0};
      move_to(sources_.state.opening_of(topic, start, {}).place);
    }
  }
  sent_bytes_ = 0;
  has_skipped_ = false;
  queue_.clear();
  current_ = nullptr;
  for (auto& [topic, cursor] : cursors_) cursor.is_queued = false;
  return describe();
}

wire::Subscribed Feed::describe() {
  for (const std::string& topic : sources_.state.topics_matching(pattern())) cursor_of(topic);
  wire::Subscribed subscribed{key_.handle, {}};
  for (auto& [topic, cursor] : cursors_) {
    subscribed.openings.push_back(
        {cursor.place, cursor.place.next, sources_.state.ledger().end_of(topic)});
    enqueue(cursor);
  }
  return subscribed;
}

Feed::Cursor& Feed::cursor_of(const std::string& topic) {
  const auto cursor = cursors_.find(topic);
  if (cursor != cursors_.end()) return cursor->second;
  return move_to({topic, sources_.state.ledger().generation_of(topic)});
}

Feed::Cursor& Feed::move_to(const wire::Place& place) {
  const auto [found, is_new] = cursors_.try_emplace(place.topic);
  if (is_new) place_bytes_ += wire::bytes_of_opening(place.topic);
  return found->second = {
             .place = place, .since = followed_since(place), .is_queued = found->second.is_queued};
}

/// The latest entry at which the subscriber is known to have been up to date with the topic's
/// deletions. Without a generation, its place names an entry or the last one that was deleted.
Index Feed::followed_since(const wire::Place& place) const {
  if (place.generation != Generation{}) return Index{raw(place.generation)};
  if (place.handover == Index{0}) return sources_.state.applied();
  const auto* next = sources_.state.deletions().first_after(place.handover, place.topic);
  return next != nullptr && raw(next->generation) == raw(place.handover) ? next->entry
                                                                         : place.handover;
}

void Feed::wake(const std::string& topic) {
  const bool has_messages = sources_.state.histories().contains(topic);
  if (is_served_ && (has_messages || cursors_.contains(topic))) enqueue(cursor_of(topic));
}

/// The entry that it delivers next, or 0 if it has anything else to say, or nothing.
std::uint64_t Feed::rank_of(const Cursor& cursor) const {
  const auto& [topic, generation, next, handover] = cursor.place;
  const topics::State& state = sources_.state;
  const bool was_deleted = generation == Generation{}
                               ? state.deletions().first_after(cursor.since, topic) != nullptr
                               : generation != state.ledger().generation_of(topic);
  const topics::History& history = state.history_of(topic);
  const bool is_kept = !was_deleted && next >= history.span().first && next < history.span().end;
  return is_kept ? raw(history.batch_at(next).entry) : 0;
}

void Feed::enqueue(Cursor& cursor) {
  if (std::exchange(cursor.is_queued, true)) return;
  const bool needs_order = !interest_.latest && has_wildcard(pattern());
  queue_.emplace(needs_order ? rank_of(cursor) : ++turns_, &cursor);
}

void Feed::take_turn() {
  // A cursor that had nothing when it was queued may have a message by now, which is later than
  // those of the others. Ranks only rise, so the first whose rank still holds is the oldest.
  for (;;) {
    auto first = queue_.extract(queue_.begin());
    current_ = first.mapped();
    if (interest_.latest || queue_.empty()) return;
    first.key() = rank_of(*current_);
    if (first.key() <= queue_.begin()->first) return;
    queue_.insert(std::move(first));
  }
}

void Feed::add_credit(std::uint64_t bytes) {
  const auto room = static_cast<std::uint64_t>(max_credit_bytes - credit_bytes_);
  credit_bytes_ += static_cast<std::int64_t>(std::min(bytes, room));
}

bool Feed::reckon(Reckoning& reckoning, std::size_t& steps) const {
  if (!is_served_ || (current_ == nullptr && queue_.empty())) return true;
  for (auto next = cursors_.lower_bound(reckoning.next_topic); next != cursors_.end(); ++next) {
    if (steps == 0) {
      reckoning.next_topic = next->first;
      return false;
    }
    --steps;
    if (!next->second.is_queued) continue;
    const Offset end = sources_.state.ledger().end_of(next->first);
    reckoning.lag += end - std::min(end, next->second.place.next);
  }
  return true;
}

Feed::Step Feed::step(std::size_t max_bytes, wire::Reply& reply) {
  while (is_served_ && credit_bytes_ > 0 && (current_ != nullptr || !queue_.empty())) {
    if (current_ == nullptr) take_turn();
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
    if (has_wildcard(pattern()) && cursor.place.generation == Generation{} &&
        cursor.place.next == Offset{0}) {
      place_bytes_ -= wire::bytes_of_opening(cursor.place.topic);
      cursors_.erase(std::string(cursor.place.topic));  // Its topic was deleted.
    }
  }
  return Step::idle;
}

Feed::Step Feed::advance(Cursor& cursor, std::size_t max_bytes, wire::Reply& reply) {
  wire::Place& place = cursor.place;
  if (const auto held = std::exchange(held_, nullptr); held && !held->empty() && sent_bytes_ > 0) {
    reply = deliver(place, std::exchange(*held, {}), max_bytes);
    return Step::delivered;
  }
  if (std::optional<wire::Reply> news = news_of(cursor)) {
    reply = std::move(*news);
    sent_bytes_ = 0;
    credit_bytes_ -= static_cast<std::int64_t>(wire::cost_of({}));
    return Step::delivered;
  }
  const topics::History& history = sources_.state.history_of(place.topic);
  if (place.next >= history.span().end) return Step::idle;
  const storage::Entry* entry =
      sources_.log.fetch(history.batch_at(place.next).entry, storage::Reader::delivery);
  if (entry == nullptr) return Step::awaiting_disk;
  reply = deliver(place, entry->data, max_bytes);
  return Step::delivered;
}

wire::Skip Feed::skip(wire::Place& place, Offset to, std::uint64_t& count) const {
  count += to - place.next;
  return {key_.handle, place.topic, place.generation, place.next = to};
}

/// First the range that the subscriber will never get, and then the deletion itself.
std::optional<wire::Reply> Feed::news_of_deletion(Cursor& cursor) {
  wire::Place& place = cursor.place;
  const auto* deletion = sources_.state.deletions().first_after(cursor.since, place.topic);
  if (place.generation == Generation{}) {
    // A whole generation may have come and gone before it was told of any message.
    if (deletion == nullptr) {
      cursor.since = sources_.state.applied();
      return std::nullopt;
    }
    place.generation = deletion->generation;
  }
  if (deletion != nullptr && deletion->generation == place.generation) {
    if (place.next < deletion->end)
      return skip(place, deletion->end, sources_.counts.skipped_by_retention);
    cursor.since = deletion->entry;
  }
  place = {place.topic};
  cursor.floor = {};
  return wire::TopicDeleted{key_.handle, place.topic};
}

std::optional<wire::Reply> Feed::news_of(Cursor& cursor) {
  wire::Place& place = cursor.place;
  const topics::Topic& topic = sources_.state.ledger().topic_named(place.topic);
  if (place.generation == Generation{} || place.generation != topic.generation) {
    if (auto news = news_of_deletion(cursor)) return news;
  }
  if (interest_.handovers && (topic.end > Offset{0} || !has_wildcard(pattern()))) {
    const auto due =
        std::ranges::upper_bound(topic.handovers, place.handover, {}, &wire::Handover::entry);
    if (due != topic.handovers.end() && due->at <= place.next) {
      place.handover = due->entry;
      return wire::OwnerChanged{key_.handle, place.topic, *due};
    }
  }
  if (place.next >= topic.end) return std::nullopt;
  place.generation = topic.generation;

  const topics::History& history = sources_.state.history_of(place.topic);
  if (const Offset first = std::max(history.span().first, cursor.floor); place.next < first)
    return skip(place, first, sources_.counts.skipped_by_retention);
  const topics::Batch& batch = history.batch_at(place.next);
  if (interest_.latest && !has_skipped_ && sent_bytes_ == 0 &&
      &batch != &history.batches().back()) {
    has_skipped_ = true;
    return skip(place, topic.end - 1, sources_.counts.skipped_to_latest);
  }
  if (!sources_.log.archive().is_lost(batch.entry)) return std::nullopt;
  ++sources_.losses;
  return skip(place, history.end_of(batch), sources_.counts.skipped_as_damaged);
}

wire::Reply Feed::deliver(wire::Place& place, Bytes entry, std::size_t max_bytes) {
  // The history was built from this very entry, and its checksum has held since.
  auto command = topics::decode_command(entry);
  auto& stored = std::get<topics::StoreBatch>(*command);
  Bytes part = stored.batch.slice(sent_bytes_, max_bytes);
  // A slice would keep the whole batch in memory, for as long as a frozen reader does not read.
  if (part.size() < stored.batch.size()) part = Bytes(std::string(part.view()));
  sent_bytes_ += part.size();
  if (sent_bytes_ < stored.batch.size()) {
    held_ = sources_.holds.hold(std::move(entry));
    return wire::DeliverPart{key_.handle, std::move(part)};
  }

  sent_bytes_ = 0;
  has_skipped_ = false;
  const Offset end = stored.first_offset + stored.count;
  sources_.counts.messages += end - std::exchange(place.next, end);
  sources_.counts.bytes += stored.batch.size();
  credit_bytes_ -= static_cast<std::int64_t>(wire::cost_of(stored.batch));
  return wire::Deliver{key_.handle,
                       place.topic,
                       place.generation,
                       stored.first_offset,
                       sources_.state.ledger().end_of(place.topic),
                       std::move(stored.publisher),
                       std::move(part)};
}

}  // namespace tanist::delivery
