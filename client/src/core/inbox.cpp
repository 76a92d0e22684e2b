#include "client/src/core/inbox.hpp"

#include "coordination/base/names.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {
namespace {

/// With `latest`, credit only limits what is on its way, all of which is growing stale.
constexpr std::size_t latest_credit_bytes = 64_KiB;

Error out_of_order() { return fail(Errc::corrupt, "a delivery is out of order"); }

constexpr const char* reading_by_time = "reading by time";

/// Whether the log that `now` describes lacks some of what a reader had seen `before`.
bool has_forked(const wire::Lineage& before, const wire::Lineage& now) {
  if (before.epochs.empty()) return false;
  const auto same = std::ranges::find(now.epochs, before.epochs.back());
  if (same == now.epochs.end()) return true;
  return (same + 1 == now.epochs.end() ? now.seen : (same + 1)->index - 1) < before.seen;
}

}  // namespace

const char* Inbox::Options::newer_feature() const {
  if (holds) return "a hold";
  if (interest.start.kind == wire::StartKind::entry) return "a start at a log entry";
  const bool is_by_time = interest.start.kind == wire::StartKind::time || (range && range->until);
  return is_by_time ? reading_by_time : nullptr;
}

Inbox::Inbox(HandleId id, Options options, Effects& out)
    : id_(id), options_(std::move(options)), out_(out), backlog_(interest().latest) {
  if (interest().latest)
    options_.buffer_bytes = std::min(options_.buffer_bytes, latest_credit_bytes);
  if (options_.range) range_.emplace(*options_.range);
}

const char* Inbox::newer_feature() const {
  if (!has_started_) return options_.newer_feature();
  return range_ && range_->needs_stamps() ? reading_by_time : nullptr;
}

void Inbox::send_subscribe() {
  if (std::exchange(is_subscribe_sent_, true)) return;
  wire::Subscribe request{
      id_, interest(),
      static_cast<std::int64_t>(options_.buffer_bytes) - static_cast<std::int64_t>(held_credit_)};
  if (has_started_) {
    request.positions.emplace();
    // Its positions say all, and this leader may be too old to know of times.
    wire::Start& start = request.interest.start;
    if (wire::needs_search(start.kind)) start = {wire::StartKind::last, 0, start.lead_in};
  } else if (const auto until = range_ ? range_->until_for_leader() : std::nullopt) {
    request.until = *until;
  }
  request.lineage = lineage_;
  request.told = told_;
  for (const auto& [topic, cursor] : cursors_) request.positions->push_back(cursor.position);
  owed_credit_ = 0;
  if (!is_closing_) out_.send.emplace_back(std::move(request));
  send_acknowledgements();
}

void Inbox::on_connection_lost() {
  is_subscribe_sent_ = is_subscribed_ = is_resubscribing_ = false;
  acknowledging_.reset();
  openings_ = {};
}

/// The openings of a new subscription say where the topics end. With an empty backlog, they also
/// begin just where the application is.
void Inbox::tick(Instant now) {
  if (!range_ || !range_->should_ask_for_ends(now) || !is_subscribed_ || !backlog_.empty()) return;
  range_->on_asked_for_ends();
  on_connection_lost();
  is_resubscribing_ = true;
  send_subscribe();
}

Inbox::Cursor& Inbox::cursor_of(const std::string& topic) {
  const auto [cursor, is_new] = cursors_.try_emplace(topic);
  if (is_new) cursor->second.position.topic = topic;
  return cursor->second;
}

Inbox::Cursor* Inbox::find_cursor(const std::string& topic, Generation generation) {
  const auto cursor = cursors_.find(topic);
  const bool is_current =
      cursor != cursors_.end() && cursor->second.position.generation == generation;
  return is_current ? &cursor->second : nullptr;
}

Result<> Inbox::on(const wire::Openings& openings) {
  openings_.insert(openings_.end(), openings.openings.begin(), openings.openings.end());
  const std::size_t most = 2 * wire::max_list_bytes / wire::bytes_of_opening("");
  return openings_.size() <= most ? Result<>() : fail(Errc::corrupt, "the openings have no end");
}

Result<> Inbox::on(wire::Subscribed subscribed) {
  // One that has lost a durable subscription meanwhile gets none, and those that came are void.
  std::vector<wire::Opening> earlier = std::exchange(openings_, {});
  if (!subscribed.openings.empty()) {
    std::ranges::move(subscribed.openings, std::back_inserter(earlier));
    subscribed.openings = std::move(earlier);
  }
  parts_ = {};
  is_resubscribing_ = false;
  const bool is_repeated = std::exchange(is_subscribed_, true);
  const bool forked = lineage_ && subscribed.lineage && has_forked(*lineage_, *subscribed.lineage);
  const bool had_lineage = std::exchange(lineage_, subscribed.lineage).has_value();
  // For a durable subscription the cluster knows that. After a rewind, later entries are others.
  const Index now = lineage_.value_or(wire::Lineage{}).seen;
  told_ = had_lineage || !interest().durable.empty() ? std::min(told_, now) : now;
  for (const wire::Opening& opening : subscribed.openings) adopt(opening);
  free_credit(0);
  update_range(subscribed, is_repeated, forked);
  if (std::exchange(has_started_, true)) return {};
  const bool is_one = !has_wildcard(interest().pattern) && subscribed.openings.size() == 1;
  out_.events.push_back(
      {id_,
       is_one ? Started{subscribed.openings[0].start, subscribed.openings[0].end} : Started{}});
  return {};
}

void Inbox::update_range(const wire::Subscribed& subscribed, bool is_repeated, bool has_forked) {
  // A standby has no openings, but nor has an owner whose pattern matches no topic.
  const bool is_served =
      interest().durable.empty() || owns_ || is_repeated || !subscribed.openings.empty();
  if (!range_ || !is_served) return;
  const std::pair before(range_->has_caught_up(), range_->has_ended());
  range_->on_served(subscribed.openings, has_forked);
  if (before != std::pair(range_->has_caught_up(), range_->has_ended()))
    out_.events.push_back({id_, Readable{}});
}

Result<> Inbox::on(const wire::Rewind& rewind) {
  if (!has_started_) return out_of_order();
  const wire::TopicPosition& to = rewind.position;
  Cursor& cursor = cursor_of(to.topic);
  const Offset from = cursor.position.next;
  cursor = {to, std::min(cursor.start, to.next), to.next, to.next, to.next};
  rewound_[to.topic] = ++branch_;

  // The leader has ignored what was acknowledged on the other branch, and must never hear it again.
  unconfirmed_.erase(to.topic);
  deletion_taken_ = deletion_confirmed_ = {};
  if (range_) range_->on_rewind();
  push({to.topic, to.generation, Rewound{from, to.next}});
  return {};
}

void Inbox::note_seen(std::optional<Index> entry) {
  if (lineage_ && entry) lineage_->seen = std::max(lineage_->seen, *entry);
}

void Inbox::note_told(std::optional<Index> entry) {
  note_seen(entry);
  told_ = std::max(told_, entry.value_or(Index{0}));
}

void Inbox::adopt(const wire::Opening& opening) {
  const wire::TopicPosition& position = opening.position;
  const bool is_known = cursors_.contains(position.topic);
  Cursor& cursor = cursor_of(position.topic);
  const bool was_deleted = cursor.position.generation != Generation{} &&
                           cursor.position.generation != position.generation;
  if (was_deleted) push_deletion(cursor);
  if (!is_known || was_deleted || cursor.position.next != position.next) {
    // If the topic is known, another owner of the durable subscription has moved on meanwhile.
    const std::size_t discarded = backlog_.discard(position.topic, position.generation);
    if (!interest().latest) free_credit(discarded);
    cursor = {position, opening.start, opening.end, opening.end, opening.start};
    if (range_) range_->on_moved(position.topic, position.next);
  }
  cursor.position = position;
}

/// A broker may no longer know where the topic ended, so what was last heard of that is told too.
void Inbox::push_deletion(const Cursor& cursor, Index entry) {
  const wire::TopicPosition& position = cursor.position;
  if (position.next < cursor.end) {
    push({position.topic, position.generation,
          Missed{position.next, cursor.end, options_.max_lag.has_value(), false,
                 wire::SkipCause::deletion}});
  }
  push({position.topic, {}, Restarted{entry}});
}

Result<> Inbox::on(const wire::DeliverPart& part) {
  parts_ += part.bytes.view();
  return parts_.size() <= wire::max_frame_bytes ? Result<>()
                                                : fail(Errc::corrupt, "a delivery has no end");
}

Result<> Inbox::on(const wire::Deliver& deliver) {
  Bytes batch =
      parts_.empty() ? deliver.batch : Bytes(std::move(parts_.append(deliver.batch.view())));
  const auto summary = wire::check_batch(batch.view());
  TRY(summary);
  const Offset end = deliver.first_offset + summary->count;
  Cursor& cursor = cursor_of(deliver.topic);
  const Offset from = cursor.position.next;
  if (!has_started_ || from < deliver.first_offset || from >= end) return out_of_order();

  cursor.position.next = end;
  cursor.position.generation = deliver.generation;
  cursor.end = deliver.topic_end;
  note_told(deliver.entry);
  push({deliver.topic, deliver.generation,
        Delivered{from, from, end, cursor.start, deliver.first_offset, deliver.publisher,
                  std::move(batch), deliver.committed_at.as_optional(),
                  deliver.is_relayed ? Index{0} : deliver.entry.value_or(Index{0})}});
  return {};
}

Result<> Inbox::on(const wire::Skip& skip) {
  wire::TopicPosition& position = cursor_of(skip.topic).position;
  if (!has_started_ || position.next >= skip.to) return out_of_order();
  position.generation = skip.generation;
  note_seen(skip.seen);
  push({skip.topic, skip.generation,
        Missed{std::exchange(position.next, skip.to), skip.to, options_.max_lag.has_value(), false,
               skip.cause}});
  return {};
}

Result<> Inbox::on(const wire::TopicDeleted& deleted) {
  if (!has_started_) return out_of_order();
  note_told(deleted.entry);
  push_deletion(cursor_of(deleted.topic), deleted.entry.value_or(Index{0}));
  const Generation gone = cursors_.extract(deleted.topic).mapped().position.generation;
  // So that the next leader can tell which deletions are news. No handover is as old as that.
  if (!has_wildcard(interest().pattern))
    cursor_of(deleted.topic).position.handover = Index{raw(gone)};
  return {};
}

Result<> Inbox::on(const wire::OwnerChanged& changed) {
  if (!has_started_) return out_of_order();
  wire::TopicPosition& position = cursor_of(changed.topic).position;
  position.handover = changed.handover.entry;
  note_seen(changed.handover.entry);
  push({changed.topic, position.generation, changed.handover});
  return {};
}

void Inbox::push(Item item) {
  parts_ = {};
  item.branch = branch_;
  held_credit_ += item.cost();
  if (!holds_credit(item)) free_credit(item.cost());
  if (backlog_.empty()) out_.events.push_back({id_, Readable{}});
  backlog_.push(std::move(item));
}

/// With `latest`, a later item replaces a waiting one, but nothing replaces a break.
bool Inbox::holds_credit(const Item& item) const { return !interest().latest || item.is_break(); }

std::optional<Item> Inbox::pop_wanted() {
  while (!range_ || !range_->has_ended()) {
    std::optional<Item> item = backlog_.pop();
    if (!item) break;
    if (holds_credit(*item)) free_credit(item->cost());
    if (!range_ || range_->admit(*item)) return item;
  }
  return std::nullopt;
}

std::optional<Item> Inbox::take() {
  std::optional<Item> item = pop_wanted();
  if (!item) return std::nullopt;
  if (is_stale(item->topic, item->branch)) return item;

  // With `latest`, deletions come in no order, so one says nothing of the others.
  const auto* restarted = std::get_if<Restarted>(&item->what);
  if (restarted != nullptr && !interest().durable.empty() && !interest().latest &&
      item->branch == branch_) {
    deletion_taken_ = std::max(deletion_taken_, restarted->entry);
    send_acknowledgements();
  }
  Cursor* cursor = find_cursor(item->topic, item->generation);
  if (cursor == nullptr) return item;
  if (const auto* delivered = std::get_if<Delivered>(&item->what)) {
    const Offset from = delivered->from;
    const std::uint64_t lag = cursor->end - std::min(cursor->end, std::max(from, cursor->live));
    const bool follows_feed = !range_ || !range_->has_end_offsets();
    if (options_.max_lag && lag > *options_.max_lag && follows_feed) {
      item->what = Missed{.from = from, .to = cursor->end, .is_final = true, .is_lag = true};
    } else {
      cursor->taken = delivered->end;
    }
  } else if (const auto* missed = std::get_if<Missed>(&item->what)) {
    // With `Slow::fail` the position stays before the gap, so the next run fails there too.
    if (!missed->is_final) cursor->gap = {cursor->taken, missed->to};
  }
  return item;
}

/// A message of a lost branch says nothing of the one that has its offset now (P3).
bool Inbox::is_stale(const std::string& topic, std::uint64_t branch) const {
  return branch < branch_ && rewound_.contains(topic) && branch < rewound_.at(topic);
}

void Inbox::free_credit(std::size_t bytes) {
  held_credit_ -= bytes;
  owed_credit_ += bytes;
  if (!is_subscribed_ || owed_credit_ <= options_.buffer_bytes / 4) return;
  out_.send.emplace_back(wire::Credit{id_, std::exchange(owed_credit_, 0)});
}

void Inbox::note_progress(const ReadPosition& position) {
  if (is_stale(position.topic, position.branch)) return;
  if (Cursor* cursor = find_cursor(position.topic, position.generation))
    cursor->progress = std::max(cursor->progress, position.next);
}

void Inbox::acknowledge(const ReadPosition& position) {
  if (interest().durable.empty() || is_closing_ || is_stale(position.topic, position.branch))
    return;
  Offset next = position.next;
  if (Cursor* cursor = find_cursor(position.topic, position.generation)) {
    if (cursor->gap.is_told && next >= cursor->gap.after) next = std::max(next, cursor->gap.to);
    cursor->acknowledged = std::max(cursor->acknowledged, next);
  }
  wire::TopicPosition& furthest = unconfirmed_[position.topic];
  if (std::pair(position.generation, next) >= std::pair(furthest.generation, furthest.next)) {
    furthest = {position.topic, position.generation, next};
  }
  send_acknowledgements();
}

void Inbox::acknowledge_gap(const std::string& topic, Offset to) {
  const auto found = cursors_.find(topic);
  if (found == cursors_.end() || found->second.gap.to != to) return;
  Cursor& cursor = found->second;
  cursor.gap.is_told = true;
  // A position covers all before it, so it must not jump a message that is still being worked on.
  if (cursor.acknowledged >= cursor.gap.after)
    acknowledge({topic, cursor.position.generation, to, branch_});
}

void Inbox::send_acknowledgements() {
  if (!is_subscribe_sent_ || acknowledging_ || !has_unconfirmed()) return;
  acknowledging_ = {id_};
  for (const auto& [topic, position] : unconfirmed_) acknowledging_->positions.push_back(position);
  if (!is_subscribed_) acknowledging_->lineage = lineage_;
  if (deletion_taken_ > deletion_confirmed_) acknowledging_->told = deletion_taken_;
  out_.send.emplace_back(*acknowledging_);
}

Result<> Inbox::on(const wire::Acknowledged&) {
  const wire::Acknowledge sent = std::exchange(acknowledging_, {}).value_or(wire::Acknowledge{});
  if (sent.told) deletion_confirmed_ = std::min(*sent.told, deletion_taken_);
  for (const wire::TopicPosition& confirmed : sent.positions) {
    const auto furthest = unconfirmed_.find(confirmed.topic);
    if (furthest != unconfirmed_.end() && furthest->second.generation == confirmed.generation &&
        furthest->second.next == confirmed.next)
      unconfirmed_.erase(furthest);
  }
  send_acknowledgements();
  return {};
}

void Inbox::describe(std::vector<wire::Activity>& activities) const {
  if (cursors_.empty())
    activities.push_back({interest().pattern, wire::Duty::subscriber, interest().durable, 0, 0});
  for (const auto& [topic, cursor] : cursors_) {
    activities.push_back(
        {topic, wire::Duty::subscriber, interest().durable, raw(cursor.progress), 0});
  }
}

}  // namespace tanist::client
