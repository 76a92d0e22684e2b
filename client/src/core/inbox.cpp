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
  if (!is_known || was_deleted || track.place.next != place.next) {
    // If it is known, another holder of the durable seat has gone further meanwhile.
    const std::size_t discarded = backlog_.discard(place.topic);
    if (!interest().latest) free_credit(discarded);
    track = {place, opening.start, opening.end, opening.end, opening.start};
  }
  if (was_deleted) push({place.topic, {}, Restarted{}});
  track.place = place;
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
  tracks_.erase(deleted.topic);
  if (!has_wildcard(interest().pattern)) track_of(deleted.topic);
  push({deleted.topic, {}, Restarted{}});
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
  if (interest().latest) free_credit(item.cost());
  if (backlog_.empty()) out_.events.push_back({id_, Readable{}});
  backlog_.push(std::move(item));
}

std::optional<Item> Inbox::take() {
  std::optional<Item> item = backlog_.pop();
  if (!item) return std::nullopt;
  if (!interest().latest) free_credit(item->cost());

  // Those messages are gone, and a durable subscriber must not fail on them again at every start.
  const auto* missed = std::get_if<Missed>(&item->what);
  if (missed != nullptr && missed->is_final)
    acknowledge({item->topic, item->generation, missed->to});

  const auto* delivered = std::get_if<Delivered>(&item->what);
  const auto track =
      delivered != nullptr && options_.max_lag ? tracks_.find(item->topic) : tracks_.end();
  if (track == tracks_.end() || track->second.place.generation != item->generation) return item;
  const Offset end = track->second.end;
  if (end - std::min(end, std::max(delivered->from, track->second.live)) > *options_.max_lag) {
    item->what = Missed{delivered->from, end, true};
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
  const auto track = tracks_.find(place.topic);
  if (track == tracks_.end() || track->second.place.generation != place.generation) return;
  track->second.progress = std::max(track->second.progress, place.next);
}

void Inbox::acknowledge(const wire::Place& place) {
  if (interest().durable.empty() || is_closing_) return;
  wire::Place& furthest = unconfirmed_[place.topic];
  if (std::pair(place.generation, place.next) >= std::pair(furthest.generation, furthest.next))
    furthest = place;
  send_acknowledgements();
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
