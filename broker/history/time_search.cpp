#include "broker/history/time_search.hpp"

namespace tanist::history {
namespace {

/// Entries between which the stamps never fall.
struct Stretch {
  Index first;
  Index end;

  bool is_last() const { return end == Index{UINT64_MAX}; }

  /// What it finds may be the first batch of a later stretch.
  Lookup find(Store& store, const std::string& topic, const auto& test) const {
    return find_first(store, topic, [&](const Probe& probe) {
      return probe.stamp.entry >= end || (probe.stamp.entry >= first && test(probe.stamp));
    });
  }
  bool has(const Lookup& found) const { return found.match && found.match->stamp.entry < end; }
};

/// Those that the topic still has batches of, oldest first.
std::vector<Stretch> stretches_of(const Store& store, const std::string& topic) {
  std::vector<Stretch> stretches{{Index{0}, Index{UINT64_MAX}}};
  for (const Index step : store.state().timeline().steps) {
    if (step <= store.state().history_of(topic).summary().oldest.entry) continue;
    stretches.push_back({step, std::exchange(stretches.back().end, step)});
  }
  return stretches;
}

bool is_in_future(Stamp stamp, Timestamp now) {
  return stamp.stored_at > now + topics::clock_slack;
}

/// The answer may lie among messages that this broker has yet to index or to fetch.
std::optional<Offset> unless_missing(const Store& store, const std::string& topic, Offset offset) {
  const bool is_open = offset < store.state().history_of(topic).indexed().end &&
                       store.missing_until(topic, offset) && !store.lost_until(topic, offset);
  return is_open ? std::nullopt : std::optional(offset);
}

}  // namespace

std::optional<Offset> offset_at(Store& store, const std::string& topic, Timestamp time,
                                Timestamp now) {
  const topics::History& history = store.state().history_of(topic);
  const Stamp oldest = history.summary().oldest;
  if (time <= oldest.stored_at && !is_in_future(oldest, now)) return history.span().first;

  std::optional<Timestamp> best;
  Offset offset = history.span().end;
  for (const Stretch& stretch : stretches_of(store, topic)) {
    const Lookup found =
        stretch.find(store, topic, [time](Stamp stamp) { return stamp.stored_at >= time; });
    if (found.is_waiting) return std::nullopt;
    if (!stretch.has(found)) {
      if (stretch.is_last() && !best) offset = found.follows;
      continue;
    }
    const Stamp stamp = found.match->stamp;
    if (is_in_future(stamp, now) && !stretch.is_last()) continue;
    // Where a time comes twice, the first is taken, so that the reader misses nothing.
    if (best && stamp.stored_at + topics::clock_slack >= *best) continue;
    best = stamp.stored_at;
    offset = found.follows;
  }
  return unless_missing(store, topic, offset);
}

std::optional<Offset> offset_at(Store& store, const std::string& topic, Index entry) {
  if (raw(entry) <= raw(store.state().metadata().generation_of(topic))) return Offset{0};
  const topics::History& history = store.state().history_of(topic);
  if (entry <= history.summary().oldest.entry) return history.span().first;
  const Lookup found =
      find_first(store, topic, [entry](const Probe& probe) { return probe.stamp.entry >= entry; });
  return found.is_waiting ? std::nullopt : unless_missing(store, topic, found.follows);
}

bool may_have_expired(const topics::History& history, const topics::Ages& ages,
                      std::uint64_t max_age, Timestamp now) {
  const Stamp oldest = history.summary().oldest;
  return history.span().size() > 0 && (ages.exceeds(oldest, max_age) || is_in_future(oldest, now));
}

std::optional<Offset> end_of_expired(Store& store, const std::string& topic,
                                     const topics::Ages& ages, std::uint64_t max_age,
                                     Timestamp now) {
  Offset end = store.state().history_of(topic).span().first;
  Offset passed = end;  // All before it has expired, or is stamped in the future.
  for (const Stretch& stretch : stretches_of(store, topic)) {
    const Lookup young =
        stretch.find(store, topic, [&](Stamp stamp) { return !ages.exceeds(stamp, max_age); });
    if (young.follows > passed) end = young.follows;
    if (young.is_waiting) return young.so_far ? std::optional(end) : std::nullopt;
    if (!stretch.has(young)) {
      passed = young.follows;
      continue;
    }
    if (stretch.is_last() || !is_in_future(young.match->stamp, now)) break;
    const Lookup next = stretch.find(store, topic, [](Stamp) { return false; });
    if (next.is_waiting) return std::nullopt;
    passed = next.follows;
  }
  return end;
}

}  // namespace tanist::history
