#include "broker/delivery/rewind.hpp"

#include <algorithm>

namespace tanist::delivery {

std::optional<Index> fork_of(const topics::State& state, const wire::Subscribe& request) {
  if (!request.lineage) return std::nullopt;
  const Index shared = state.last_shared_with(*request.lineage);
  return shared < request.lineage->seen ? std::optional(shared) : std::nullopt;
}

history::Seek seek_for(const topics::State& state, const wire::Subscribe& request) {
  const wire::Interest& interest = request.interest;
  if (request.positions) return {interest.pattern, {.fork = fork_of(state, request)}};
  history::Seek::Targets targets;
  if (interest.durable.empty()) targets = history::Seek::targets_of(interest.start);
  targets.until = request.until.as_optional();
  return {interest.pattern, targets};
}

RewindCheck::RewindCheck(const topics::State& state, const wire::Subscribe& request,
                         const history::Seek& seek)
    : state_(state),
      seek_(seek),
      has_lineage_(request.lineage.has_value()),
      interest_(request.interest),
      fork_(fork_of(state, request)) {}

/// It has been given no message, and is still where it asked to begin, which may lie ahead.
bool RewindCheck::is_waiting(const wire::TopicPosition& position) const {
  const auto& [kind, asked, lead_in] = interest_.start;
  if (kind != wire::StartKind::offset || raw(position.next) > asked) return false;
  // Part of the way through its lead-in it has messages in a window. Without proof of a fork, that
  // may also be where a short history made the lead-in begin.
  const std::uint64_t ahead = asked - raw(position.next);
  return fork_ ? ahead == std::min(asked, lead_in) : ahead <= lead_in;
}

std::optional<wire::TopicPosition> RewindCheck::rewind(const wire::TopicPosition& position) const {
  const topics::Topic& topic = state_.metadata().topic_named(position.topic);
  const bool is_current = position.generation == topic.generation;
  wire::TopicPosition to{position.topic};
  if (!fork_) {
    // Without a lineage, all that shows is a position beyond the end.
    if (has_lineage_ || !is_current || position.next <= topic.relay_limit.value_or(topic.end) ||
        is_waiting(position))
      return std::nullopt;
    const Offset acknowledged =
        state_.metadata().acknowledged({interest_.durable, interest_.pattern}, position.topic);
    return position.next > acknowledged ? std::optional(to) : std::nullopt;
  }

  const auto is_shared = [this](Generation generation) {
    return generation != Generation{} && raw(generation) <= raw(*fork_);
  };
  to.handover = std::min(position.handover, *fork_);
  if (!is_shared(position.generation)) {
    // What it knows as this topic was made, or deleted, on the other branch.
    if (position.generation == Generation{} && !is_shared(topic.generation)) return std::nullopt;
    to.generation = topic.generation;
    if (is_waiting(position)) to.next = position.next;
    return to;
  }

  to.generation = position.generation;
  if (is_waiting(position)) return std::nullopt;
  if (!is_current) {
    // It is told of the deletion next. If that came after the fork, where they parted is not known.
    const auto* deletion = state_.deletions().first_after(*fork_, position.topic);
    return deletion != nullptr && deletion->generation == position.generation ? std::optional(to)
                                                                              : std::nullopt;
  }
  const topics::History& history = state_.history_of(position.topic);
  const std::optional<Offset> shared_end = seek_.fork_in(state_, position.topic);
  if (position.next <= shared_end.value_or(Offset{0})) return std::nullopt;
  to.next = std::min(position.next, shared_end.value_or(history.span().first));
  return to;
}

}  // namespace tanist::delivery
