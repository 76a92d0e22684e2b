#include "broker/history/backlog.hpp"

#include "coordination/base/names.hpp"

namespace tanist::history {
namespace {

/// A search may cost reads, and so counts as so many topics.
constexpr std::size_t search_steps = 20;

double fill_of(std::uint64_t used, std::optional<std::uint64_t> limit) {
  if (limit.value_or(wire::Retention::unlimited) == wire::Retention::unlimited) return 0;
  return used >= *limit ? 1 : static_cast<double>(used) / static_cast<double>(*limit);
}

/// How much a topic with only the default limits will keep when the disk budget is used up, if all
/// such topics go on as they have.
std::uint64_t share_of_room(const Room& room, std::uint64_t bytes) {
  const std::uint64_t all = room.for_yielding().bytes;
  const double part =
      std::min(1.0, static_cast<double>(bytes) / static_cast<double>(room.yielding.bytes + 1));
  return std::max(all / std::max<std::size_t>(room.yielding_topics, 1),
                  static_cast<std::uint64_t>(part * static_cast<double>(all)));
}

Duration age_of(Estimate estimate, Timestamp now) {
  return Duration(now - std::min(now, estimate.stored_at));
}

/// Of the topic's nearest limit, by what it keeps from `first` on. Age never trims what is held.
double fill_of_limits(const topics::History& history, Offset first, Estimate estimate,
                      const wire::Retention& limits, Timestamp now, bool holds) {
  const Offset end = history.span().end;
  const auto age = static_cast<std::uint64_t>(age_of(estimate, now).count());
  return std::max({fill_of(end - std::min(first, end), limits.messages),
                   fill_of(estimate.bytes, limits.bytes),
                   holds ? 0 : fill_of(age, limits.microseconds)});
}

/// Of the room that the other promises leave.
double fill_of_budget(const Room& room, Usage held) {
  const auto fill = [](std::uint64_t used, std::uint64_t left) {
    const auto own = static_cast<double>(used);
    return used == 0 ? 0 : own / (own + static_cast<double>(left));
  };
  const Usage left = room.budget.beyond(room.promised);
  return std::max(fill(held.bytes, left.bytes), fill(held.batches, left.batches));
}

void raise_fill(wire::DurableDetails& details, double fill) {
  details.fill =
      std::max(details.fill, static_cast<std::uint32_t>(fill * wire::DurableDetails::whole));
}

}  // namespace

wire::DurableDetails backlog_in(const Store& store, const std::string& topic, Offset next,
                                const wire::Retention& defaults, Timestamp now, bool holds) {
  const topics::State& state = store.state();
  if (state.metadata().topic_named(topic).is_relayed()) return {};
  const topics::History& history = state.history_of(topic);
  const Offset first = std::max(next, history.span().first);
  wire::DurableDetails details{.holds = holds, .lost = first - next};
  if (details.lost > 0) raise_fill(details, 1);
  if (first < history.span().end) {
    const Estimate oldest = estimate(store, topic, first);
    const wire::Retention limits = state.metadata().limits_of(topic).over(defaults);
    details.lag_time = age_of(oldest, now);
    raise_fill(details, fill_of_limits(history, first, oldest, limits, now, holds));
  }
  return details;
}

bool BacklogCount::advance(const Sources& sources, std::size_t& steps) {
  const topics::State& state = sources.store.state();
  const auto durable = state.metadata().durables().find(report_.id);
  const topics::Group* group = is_group_ ? state.metadata().find_group(report_.id.name) : nullptr;
  if (is_group_ ? group == nullptr : durable == state.metadata().durables().end()) return true;
  details_.holds = is_group_ || durable->second.holds;

  const std::string& pattern = report_.id.pattern;
  const std::string_view prefix = has_wildcard(pattern) ? literal_prefix(pattern) : pattern;
  for (auto next = state.histories().lower_bound(std::max<std::string_view>(prefix, next_topic_));
       next != state.histories().end() &&
       (has_wildcard(pattern) ? next->first.starts_with(prefix) : next->first == pattern);
       ++next) {
    if (steps == 0) {
      next_topic_ = next->first;
      return false;
    }
    --steps;
    if (matches(pattern, next->first)) add(sources, next->first, group);
  }
  if (group != nullptr) add(sources, group->settings().dead_letter, group);

  steps -= std::min(steps, oldest_ ? search_steps : 1);
  if (oldest_) {
    const auto [topic, first, estimate] = *std::exchange(oldest_, std::nullopt);
    const std::optional<Match> match = find_offset(sources.store, topic, first).match;
    add(sources, topic, first,
        match ? Estimate{match->stamp.stored_at, match->usage.bytes} : estimate);
  }
  raise_fill(details_, fill_of_budget(sources.room, held_));
  if (group != nullptr) {
    report_group(state, *group);
    return true;
  }
  report_.holder = state.metadata().owner_name(durable->second);
  report_.live_claims = durable->second.live_claims;
  report_.details = details_;
  return true;
}

void BacklogCount::report_group(const topics::State& state, const topics::Group& group) {
  const topics::Group::Counts& counts = group.counts();
  const topics::Group::Totals& totals = group.totals();
  const Span letters = state.history_of(group.settings().dead_letter).span();
  group_report_ = {
      .id = group.id(),
      .settings = group.settings(),
      .workers = group.live_claims,
      .waiting = report_.lag - std::min(report_.lag, counts.running + counts.retrying),
      .running = counts.running,
      .retrying = counts.retrying,
      .dead = std::min(totals.dead, letters.end - std::max(letters.first, totals.redrive_end)),
      .done = totals.done,
      .oldest = details_.lag_time,
      .fill = details_.fill};
}

void BacklogCount::add(const Sources& sources, const std::string& topic,
                       const topics::Group* group) {
  const topics::State& state = sources.store.state();
  if (state.metadata().topic_named(topic).is_relayed()) return;
  const Span kept = state.history_of(topic).span();
  const Offset acknowledged =
      std::min(kept.end, group != nullptr ? group->partition(topic).floor()
                                          : state.metadata().acknowledged(report_.id, topic));
  const Offset first = std::max(acknowledged, kept.first);
  const Offset end = group != nullptr ? group->end_in(topic, kept.end) : kept.end;
  if (group != nullptr) {
    const topics::Partition& partition = group->partition(topic);
    report_.lag += partition.unsettled + (end - std::min(end, std::max(first, partition.frontier)));
  } else {
    report_.lag += kept.end - acknowledged;
  }
  details_.lost += first - acknowledged;
  if (first > acknowledged && !details_.holds) raise_fill(details_, 1);
  if (first >= end) return;

  Oldest one{topic, first, estimate(sources.store, topic, first)};
  if (!oldest_) {
    oldest_ = std::move(one);
    return;
  }
  if (one.estimate.stored_at < oldest_->estimate.stored_at) std::swap(one, *oldest_);
  add(sources, one.topic, one.first, one.estimate);
}

void BacklogCount::add(const Sources& sources, const std::string& topic, Offset first,
                       Estimate estimate) {
  const topics::State& state = sources.store.state();
  const topics::History& history = state.history_of(topic);
  const wire::Retention set = state.metadata().limits_of(topic);
  details_.lag_time = std::max(details_.lag_time, age_of(estimate, sources.now));
  raise_fill(details_, fill_of_limits(history, first, estimate, set.over(sources.defaults),
                                      sources.now, details_.holds));

  if (set.is_set()) return;  // Then all of it is promised, whether or not it is held.
  const Room& room = sources.room;
  const double unread = fill_of(estimate.bytes, history.bytes());
  const std::uint64_t bytes = state.disk_bytes(history.usage());
  if (details_.holds) {
    held_.bytes += static_cast<std::uint64_t>(unread * static_cast<double>(bytes));
    held_.batches +=
        static_cast<std::uint64_t>(unread * static_cast<double>(history.usage().batches));
  } else {
    raise_fill(details_, unread * fill_of(bytes, share_of_room(room, bytes)));
    raise_fill(details_, unread * fill_of(room.yielding.batches, room.for_yielding().batches));
  }
}

}  // namespace tanist::history
