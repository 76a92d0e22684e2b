#include "client/src/core/inbox.hpp"

#include "coordination/base/names.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {
namespace {

/// With `latest`, credit only limits what is on its way, all of which is growing stale.
constexpr std::size_t latest_credit_bytes = 64_KiB;

Error out_of_order() { return fail(Errc::corrupt, "a delivery is out of order"); }

}  // namespace

Inbox::Inbox(HandleId id, Options options, Effects& out)
    : id_(id), options_(std::move(options)), out_(out), backlog_(interest().latest) {
  if (interest().latest)
    options_.buffer_bytes = std::min(options_.buffer_bytes, latest_credit_bytes);
}

void Inbox::announce() {
  if (std::exchange(is_announced_, true)) return;
  wire::Subscribe request{
      id_, interest(),
      static_cast<std::int64_t>(options_.buffer_bytes) - static_cast<std::int64_t>(held_credit_)};
  if (has_started_) request.places.emplace();
  for (const auto& [topic, track] : tracks_) request.places->push_back(track.place);
  owed_credit_ = 0;
  if (!is_closing_) out_.send.emplace_back(std::move(request));
  send_acknowledgements();
}

void Inbox::on_connection_lost() {
  is_announced_ = is_flowing_ = false;
  acknowledging_.clear();
}

Inbox::Track& Inbox::track_of(const std::string& topic) {
  const auto [track, is_new] = tracks_.try_emplace(topic);
  if (is_new) track->second.place.topic = topic;
  return track->second;
}

Inbox::Track* Inbox::find_track(const std::string& topic, Generation generation) {
  const auto track = tracks_.find(topic);
  const bool is_current = track != tracks_.end() && track->second.place.generation == generation;
  return is_current ? &track->second : nullptr;
}

Result<> Inbox::on(const wire::Subscribed& subscribed) {
  parts_ = {};
  is_flowing_ = true;
  for (const wire::Opening& opening : subscribed.openings) adopt(opening);
  free_credit(0);
  if (std::exchange(has_started_, true)) return {};
  const bool is_one = !has_wildcard(interest().pattern) && subscribed.openings.size() == 1;
  out_.events.push_back(
      {id_,
       is_one ? Started{subscribed.openings[0].start, subscribed.openings[0].end} : Started{}});
  return {};
}

void Inbox::adopt(const wire::Opening& opening) {
  const wire::Place& place = opening.place;
  const bool is_known = tracks_.contains(place.topic);
  Track& track = track_of(place.topic);
  const bool was_deleted =
      track.place.generation != Generation{} && track.place.generation != place.generation;
  if (was_deleted) push_deletion(track);
  if (!is_known || was_deleted || track.place.next != place.next) {
    // If it is known, another holder of the durable seat has gone further meanwhile.
    const std::size_t discarded = backlog_.discard(place.topic, place.generation);
    if (!interest().latest) free_credit(discarded);
    track = {place, opening.start, opening.end, opening.end, opening.start};
  }
  track.place = place;
}

/// A broker may no longer know where the topic ended, so what was last heard of that is told too.
void Inbox::push_deletion(const Track& track) {
  const wire::Place& place = track.place;
  if (place.next < track.end) {
    push({place.topic, place.generation,
          Missed{place.next, track.end, options_.max_lag.has_value()}});
  }
  push({place.topic, {}, Restarted{}});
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
  Track& track = track_of(deliver.topic);
  const Offset from = track.place.next;
  if (!has_started_ || from < deliver.first_offset || from >= end) return out_of_order();

  track.place.next = end;
  track.place.generation = deliver.generation;
  track.end = deliver.topic_end;
  push({deliver.topic, deliver.generation,
        Delivered{from, from, end, track.start, deliver.first_offset, deliver.publisher,
                  std::move(batch)}});
  return {};
}

Result<> Inbox::on(const wire::Skip& skip) {
  wire::Place& place = track_of(skip.topic).place;
  if (!has_started_ || place.next >= skip.to) return out_of_order();
  place.generation = skip.generation;
  push({skip.topic, skip.generation,
        Missed{std::exchange(place.next, skip.to), skip.to, options_.max_lag.has_value()}});
  return {};
}

Result<> Inbox::on(const wire::TopicDeleted& deleted) {
  if (!has_started_) return out_of_order();
  push_deletion(track_of(deleted.topic));
  const Generation gone = tracks_.extract(deleted.topic).mapped().place.generation;
  // So that the next leader can tell which deletions are news. No handover is as old as that.
  if (!has_wildcard(interest().pattern)) track_of(deleted.topic).place.handover = Index{raw(gone)};
  return {};
}

Result<> Inbox::on(const wire::OwnerChanged& changed) {
  if (!has_started_) return out_of_order();
  wire::Place& place = track_of(changed.topic).place;
  place.handover = changed.handover.entry;
  push({changed.topic, place.generation, changed.handover});
  return {};
}

void Inbox::push(Item item) {
  parts_ = {};
  held_credit_ += item.cost();
  if (!holds_credit(item)) free_credit(item.cost());
  if (backlog_.empty()) out_.events.push_back({id_, Readable{}});
  backlog_.push(std::move(item));
}

/// With `latest`, a later item replaces a waiting one, but nothing replaces a deletion.
bool Inbox::holds_credit(const Item& item) const {
  return !interest().latest || std::holds_alternative<Restarted>(item.what);
}

std::optional<Item> Inbox::take() {
  std::optional<Item> item = backlog_.pop();
  if (!item) return std::nullopt;
  if (holds_credit(*item)) free_credit(item->cost());

  Track* track = find_track(item->topic, item->generation);
  if (track == nullptr) return item;
  if (const auto* delivered = std::get_if<Delivered>(&item->what)) {
    const Offset from = delivered->from;
    const std::uint64_t lag = track->end - std::min(track->end, std::max(from, track->live));
    if (options_.max_lag && lag > *options_.max_lag) {
      item->what = Missed{.from = from, .to = track->end, .is_final = true, .is_lag = true};
    } else {
      track->taken = delivered->end;
    }
  } else if (const auto* missed = std::get_if<Missed>(&item->what)) {
    // One that would rather fail stays before the gap, and fails again until it chooses otherwise.
    if (!missed->is_final) track->gap = {track->taken, missed->to};
  }
  return item;
}

void Inbox::free_credit(std::size_t bytes) {
  held_credit_ -= bytes;
  owed_credit_ += bytes;
  if (!is_flowing_ || owed_credit_ <= options_.buffer_bytes / 4) return;
  out_.send.emplace_back(wire::Credit{id_, std::exchange(owed_credit_, 0)});
}

void Inbox::note_progress(const wire::Place& place) {
  if (Track* track = find_track(place.topic, place.generation))
    track->progress = std::max(track->progress, place.next);
}

void Inbox::acknowledge(const wire::Place& place) {
  if (interest().durable.empty() || is_closing_) return;
  Offset next = place.next;
  if (Track* track = find_track(place.topic, place.generation)) {
    if (track->gap.is_told && next >= track->gap.after) next = std::max(next, track->gap.to);
    track->acknowledged = std::max(track->acknowledged, next);
  }
  wire::Place& furthest = unconfirmed_[place.topic];
  if (std::pair(place.generation, next) >= std::pair(furthest.generation, furthest.next)) {
    furthest = place;
    furthest.next = next;
  }
  send_acknowledgements();
}

void Inbox::acknowledge_gap(const std::string& topic, Offset to) {
  const auto found = tracks_.find(topic);
  if (found == tracks_.end() || found->second.gap.to != to) return;
  Track& track = found->second;
  track.gap.is_told = true;
  // A position covers all before it, so it must not jump a message that is still being worked on.
  if (track.acknowledged >= track.gap.after) acknowledge({topic, track.place.generation, to});
}

void Inbox::send_acknowledgements() {
  if (!is_announced_ || !acknowledging_.empty() || unconfirmed_.empty()) return;
  for (const auto& [topic, place] : unconfirmed_) acknowledging_.push_back(place);
  out_.send.emplace_back(wire::Acknowledge{id_, acknowledging_});
}

Result<> Inbox::on(const wire::Acknowledged&) {
  for (const wire::Place& confirmed : std::exchange(acknowledging_, {})) {
    const wire::Place& furthest = unconfirmed_.at(confirmed.topic);
    if (furthest.generation == confirmed.generation && furthest.next == confirmed.next)
      unconfirmed_.erase(confirmed.topic);
  }
  send_acknowledgements();
  return {};
}

void Inbox::describe(std::vector<wire::Activity>& activities) const {
  if (tracks_.empty())
    activities.push_back({interest().pattern, wire::Duty::subscriber, interest().durable, 0, 0});
  for (const auto& [topic, track] : tracks_) {
    activities.push_back(
        {topic, wire::Duty::subscriber, interest().durable, raw(track.progress), 0});
  }
}

}  // namespace tanist::client
