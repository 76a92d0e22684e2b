#include "broker/history/seek.hpp"

namespace tanist::history {
namespace {

// In one call, so that it neither holds up the loop nor wants more than the caches hold.
constexpr std::size_t max_searched = 2000;
constexpr std::size_t max_waiting = 32;

std::vector<std::string> topics_of(const topics::State& state, const std::string& pattern) {
  if (pattern != Seek::every_topic) return state.topics_matching(pattern);
  std::vector<std::string> all;
  all.reserve(state.histories().size());
  for (const auto& [topic, history] : state.histories()) all.push_back(topic);
  return all;
}

}  // namespace

Seek::Targets Seek::targets_of(wire::Start start) {
  if (start.kind == wire::StartKind::time) return {.since = start.value};
  if (start.kind == wire::StartKind::entry) return {.since_entry = Index{start.value}};
  return {};
}

std::optional<Seek::Offsets> Seek::find(Store& store, const std::string& topic,
                                        Timestamp now) const {
  Offsets offsets{store.state().metadata().generation_of(topic)};
  const auto at = [&](std::optional<Timestamp> time) {
    return time ? offset_at(store, topic, *time, now) : Offset{0};
  };
  const std::optional<Offset> since =
      targets_.since_entry ? offset_at(store, topic, *targets_.since_entry) : at(targets_.since);
  const std::optional<Offset> until = at(targets_.until);
  if (!since || !until) return std::nullopt;
  offsets.since = *since;
  offsets.until = *until;
  if (!targets_.fork) return offsets;

  const Lookup later = find_first(
      store, topic, [this](const Probe& probe) { return probe.stamp.entry > *targets_.fork; });
  if (later.is_waiting) return std::nullopt;
  if (later.follows > store.state().history_of(topic).span().first) offsets.fork = later.follows;
  return offsets;
}

bool Seek::advance(Store& store, Timestamp now) {
  if (!has_targets()) return true;
  if (!left_) left_ = topics_of(store.state(), pattern_);
  std::vector<std::string> waiting;
  for (std::size_t searched = 0;
       !left_->empty() && searched < max_searched && waiting.size() < max_waiting;
       ++searched, left_->pop_back()) {
    if (const std::optional<Offsets> offsets = find(store, left_->back(), now)) {
      found_.emplace(std::move(left_->back()), *offsets);
    } else {
      waiting.push_back(std::move(left_->back()));
    }
  }
  is_waiting_ = !waiting.empty();
  std::ranges::move(waiting, std::back_inserter(*left_));
  return left_->empty();
}

Seek::Offsets Seek::found_in(const topics::State& state, const std::string& topic) const {
  const auto found = found_.find(topic);
  const bool is_current =
      found != found_.end() && found->second.generation == state.metadata().generation_of(topic);
  return is_current ? found->second : Offsets{};
}

wire::Opening Seek::opening_of(const topics::State& state, const std::string& topic,
                               wire::Start start, const wire::Retention& defaults) const {
  if (start.kind == wire::StartKind::time) {
    const Offset first =
        std::max(found_in(state, topic).since, state.readable_span(topic, defaults).first);
    start = {wire::StartKind::offset, raw(first), start.lead_in};
  } else if (start.kind == wire::StartKind::entry) {
    // It may begin before what is readable, and is then told of the gap.
    start = {wire::StartKind::offset, raw(found_in(state, topic).since), start.lead_in};
  }
  return state.opening_of(topic, start, defaults);
}

Offset Seek::until_in(const topics::State& state, const std::string& topic) const {
  return found_in(state, topic).until;
}

std::optional<Offset> Seek::fork_in(const topics::State& state, const std::string& topic) const {
  return found_in(state, topic).fork;
}

}  // namespace tanist::history
