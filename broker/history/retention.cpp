#include "broker/history/retention.hpp"

#include <algorithm>
#include <numeric>

namespace tanist::history {
namespace {

constexpr std::uint64_t unlimited = wire::Retention::unlimited;

/// A search in a topic's runs may need reads, and the caches hold only so much. So small topics
/// take turns, so many in each plan, or this part of them all.
constexpr std::size_t fewest_searches = 128;
constexpr std::size_t plans_per_round = 40;

/// A topic with a limit by age is looked at so often at least, in case the wall clock has stepped.
constexpr std::chrono::microseconds longest_rest = 1min;

/// The highest level such that, with every size above it cut down to it, they fit in `total`.
std::uint64_t fair_level(std::vector<std::uint64_t> sizes, std::uint64_t total) {
  std::ranges::sort(sizes);
  for (std::size_t small = 0; small < sizes.size(); ++small) {
    const std::uint64_t share = total / (sizes.size() - small);
    if (sizes[small] > share) return share;
    total -= sizes[small];
  }
  return unlimited;
}

std::uint64_t share_of(std::uint64_t amount, Offset first, Span span) {
  return static_cast<std::uint64_t>(static_cast<double>(amount) *
                                    static_cast<double>(span.end - first) /
                                    static_cast<double>(span.size()));
}

}  // namespace

/// One topic, and how much of it is to stay.
struct TrimPlanner::Keeping {
  const std::string* topic;
  const topics::History* history;
  bool has_limits;  // That a user has set.
  bool has_hold;
  Offset held;  // Nothing from here on may go.
  Offset first;
  Usage usage;
  Stamp oldest;
  Usage promised{};        // In `State::disk_bytes`.
  Offset within_limits{};  // `first`, before any cut for room.
  bool has_turn = false;
  bool is_waiting = false;
};

std::uint64_t TrimPlanner::pending_bytes(const std::string& topic) const {
  const topics::Topic& later = pending_.topic_named(topic);
  const topics::Topic& applied = store_.state().metadata().topic_named(topic);
  return later.stored_bytes - (later.generation == applied.generation ? applied.stored_bytes : 0);
}

bool TrimPlanner::may_search(Keeping& keeping) {
  const topics::History& history = *keeping.history;
  if (keeping.has_turn || history.indexed().size() == 0 ||
      history.bytes() >= history_bytes_ / fewest_searches)
    return true;
  if (searches_left_ == 0 && !next_first_) next_first_ = *keeping.topic;
  keeping.has_turn = searches_left_ > 0;
  searches_left_ -= keeping.has_turn ? 1 : 0;
  return keeping.has_turn;
}

void TrimPlanner::keep_from(Keeping& keeping, Offset first, bool is_interim) {
  // This is where a hold is kept: every trim comes through here.
  first = std::min(first, keeping.held);
  const Span span = keeping.history->span();
  if (first < keeping.first || (first < span.end && !may_search(keeping))) return;
  Lookup found = find_offset(store_, *keeping.topic, first);
  if (found.is_waiting) {
    // A busy topic's limit has moved on by the time of the read, so it goes as far as is known.
    // The stamp there is a guess, so a later trim must be left to correct it.
    keeping.is_waiting = true;
    if (!found.so_far || found.follows <= keeping.first || (found.follows == first && !is_interim))
      return;
    first = found.follows;
    found.match = found.so_far;
  }

  keeping.first = first;
  keeping.usage = found.match ? found.match->usage : Usage{};
  if (found.match && found.match->span.first <= first) {
    keeping.oldest = found.match->stamp;
    if (found.match->is_exact) return;
  }
  if (first == span.end) {
    // A batch that is on its way may be the oldest by the time that this is applied.
    keeping.oldest = {store_.state().applied() + 1, store_.state().timeline().last};
    return;
  }
  // This broker lacks some of it. Counting that as nothing would overfill the others' disks.
  const Usage before = keeping.history->usage();
  keeping.usage = {std::max(keeping.usage.bytes, share_of(before.bytes, first, span)),
                   std::max(keeping.usage.batches, share_of(before.batches, first, span))};
}

void TrimPlanner::keep_within(Keeping& keeping, const std::function<bool(Usage)>& fits) {
  if (fits(keeping.usage) || keeping.first >= keeping.held || !may_search(keeping)) return;
  const Lookup found =
      find_first(store_, *keeping.topic, [&](const Probe& probe) { return fits(probe.after); });
  keeping.is_waiting = keeping.is_waiting || found.is_waiting;
  if (found.so_far) keep_from(keeping, found.follows, found.follows < keeping.held);
  if (!found.match) return;
  // If it all fits after all, the trim only corrects the count.
  keep_from(keeping, fits(found.match->usage) ? found.follows : found.match->span.end);
}

void TrimPlanner::apply_limits(Keeping& keeping, const topics::Ages& ages, Timestamp now) {
  const topics::History& history = *keeping.history;
  const auto [messages, bytes, max_age] =
      pending_.limits_of(*keeping.topic).over(limits_.retention);
  Offset first = history.first_within(messages.value_or(unlimited));
  if (max_age.value_or(unlimited) != unlimited && keeping.first < keeping.held &&
      may_have_expired(history, ages, *max_age, now) && may_search(keeping)) {
    const std::optional<Offset> young = end_of_expired(store_, *keeping.topic, ages, *max_age, now);
    keeping.is_waiting = !young;
    first = std::max(first, young.value_or(first));
  }
  if (std::min(first, keeping.held) > keeping.first) keep_from(keeping, first);
  keep_within(keeping,
              [most = bytes.value_or(unlimited)](Usage usage) { return usage.bytes <= most; });
}

Usage TrimPlanner::promised_part(const Keeping& keeping) const {
  Usage part;
  if (keeping.has_limits) {
    part = keeping.usage;
  } else if (const Span span = keeping.history->span(); keeping.held < span.end) {
    part = {estimate(store_, *keeping.topic, keeping.held).bytes,
            share_of(keeping.history->usage().batches, keeping.held, span)};
  }
  return {store_.state().disk_bytes(part), part.batches};
}

void TrimPlanner::share_out(std::vector<Keeping>& topics, std::uint64_t Usage::*measure,
                            std::uint64_t room) {
  const auto size_of = [&](const Keeping& keeping, Usage usage) {
    return Usage{store_.state().disk_bytes(usage), usage.batches}.beyond(keeping.promised).*measure;
  };
  std::vector<std::uint64_t> sizes;
  for (Keeping& keeping : topics) {
    // What could not stay even alone must not take a share from the others.
    if (size_of(keeping, keeping.usage) > room) {
      const Offset end = keeping.history->span().end;
      const Lookup last = find_offset(store_, *keeping.topic, end - 1);
      if (last.match && size_of(keeping, last.match->usage) > room) keep_from(keeping, end);
    }
    sizes.push_back(size_of(keeping, keeping.usage));
  }
  if (std::reduce(sizes.begin(), sizes.end()) <= room) return;
  // A little under, or every batch would need a trim of its own.
  const std::uint64_t level = fair_level(std::move(sizes), room - room / 16);
  for (Keeping& keeping : topics)
    keep_within(keeping, [&](Usage usage) { return size_of(keeping, usage) <= level; });
}

TrimPlanner::Keeping TrimPlanner::keeping_of(const std::string& topic,
                                             const topics::History& history) const {
  const Span span = history.span();
  const std::optional<topics::Hold> hold = pending_.hold_on(topic);
  const Offset held = hold ? std::clamp(hold->position, span.first, span.end) : span.end;
  return {&topic,
          &history,
          pending_.limits_of(topic).is_set(),
          hold.has_value(),
          held,
          span.first,
          history.usage(),
          history.summary().oldest};
}

void TrimPlanner::keep_to_limits(Keeping& keeping, const topics::Ages& ages, Timestamp now,
                                 TrimPlan& plan) {
  apply_limits(keeping, ages, now);
  keeping.within_limits = keeping.first;
  keeping.promised = promised_part(keeping);
  plan.room.promised = plan.room.promised + with_pending(keeping);
}

Usage TrimPlanner::with_pending(const Keeping& keeping) const {
  const bool is_promised = keeping.has_limits || keeping.has_hold;
  return keeping.promised + Usage{is_promised ? pending_bytes(*keeping.topic) : 0, 0};
}

/// Adds the topic's trim, if it has one. Returns whether it takes any of the room that yields.
bool TrimPlanner::conclude(const Keeping& keeping, Timestamp now, TrimPlan& plan) const {
  const topics::State& state = store_.state();
  const Usage yielding =
      Usage{state.disk_bytes(keeping.usage), keeping.usage.batches}.beyond(keeping.promised);
  plan.room.yielding = plan.room.yielding + yielding;
  plan.room.yielding_topics += yielding.bytes > 0 ? 1 : 0;
  plan.is_waiting = plan.is_waiting || keeping.is_waiting;

  const wire::Cuts cut{keeping.first - keeping.within_limits, now};
  const Usage freed = keeping.history->usage() - keeping.usage;
  if (keeping.first != keeping.history->span().first || freed.bytes != 0) {
    plan.trims.push_back({*keeping.topic, state.metadata().generation_of(*keeping.topic),
                          keeping.first, topics::TrimEffect::freeing(freed, keeping.oldest, cut)});
  }
  return yielding.bytes > 0;
}

TrimPlan TrimPlanner::plan(const topics::Ages& ages, Timestamp now) {
  const topics::State& state = store_.state();
  std::vector<Keeping> topics;
  topics.reserve(state.histories().size());
  for (const auto& [topic, history] : state.histories())
    topics.push_back(keeping_of(topic, history));
  const auto name_of = [](const Keeping& keeping) -> const std::string& { return *keeping.topic; };
  std::rotate(topics.begin(),
              std::ranges::lower_bound(topics, next_first_.value_or(""), {}, name_of),
              topics.end());
  next_first_.reset();
  const std::size_t searches = std::max(fewest_searches, topics.size() / plans_per_round);

  TrimPlan plan{.room = {budget()}};
  searches_left_ = searches;
  for (Keeping& keeping : topics) keep_to_limits(keeping, ages, now, plan);
  searches_left_ = searches;
  share_out(topics, &Usage::bytes, plan.room.for_yielding().bytes);
  share_out(topics, &Usage::batches, plan.room.for_yielding().batches);

  bool is_turn_kept = false;
  for (const Keeping& keeping : topics) {
    conclude(keeping, now, plan);
    // One that has got nowhere keeps its turn, or its reads would be in vain.
    const bool is_stuck = keeping.is_waiting && keeping.first == keeping.history->span().first;
    if (is_stuck && keeping.has_turn && !std::exchange(is_turn_kept, true))
      next_first_ = *keeping.topic;
  }
  return plan;
}

TrimPlan TrimPlanner::plan_limits(const std::vector<std::string>& names, const topics::Ages& ages,
                                  Timestamp now) {
  TrimPlan plan{.room = {budget()}};
  searches_left_ = names.size();
  for (const std::string& name : names) {
    const auto found = store_.state().histories().find(name);
    if (found == store_.state().histories().end()) {
      plan.reviews.emplace_back();
      continue;
    }
    Keeping keeping = keeping_of(name, found->second);
    keep_to_limits(keeping, ages, now, plan);
    const bool yields = conclude(keeping, now, plan);
    plan.reviews.push_back({with_pending(keeping), yields, time_to_review(keeping, ages)});
  }
  return plan;
}

std::optional<Duration> TrimPlanner::time_to_review(const Keeping& keeping,
                                                    const topics::Ages& ages) const {
  const Span span = keeping.history->span();
  // A trim may be only a first step, and a hold moves on without a change to the topic.
  if (keeping.is_waiting || keeping.first > span.first || keeping.held < span.end) return 0s;
  const auto max_age = pending_.limits_of(*keeping.topic).over(limits_.retention).microseconds;
  if (span.size() == 0 || max_age.value_or(unlimited) == unlimited) return std::nullopt;
  std::uint64_t rest = std::min<std::uint64_t>(*max_age, longest_rest.count());
  while (rest > 0 && ages.exceeds(keeping.oldest, *max_age - rest)) rest /= 2;
  return Duration(rest);
}

}  // namespace tanist::history
