#include "broker/delivery/rewind.hpp"

#include <algorithm>

namespace tanist::delivery {
namespace {

/// The topic's end as of `entry`. Nothing if the batches that would show it have been trimmed.
std::optional<Offset> end_at(const topics::History& history, Index entry) {
  const auto batches = history.batches();
  const auto later = std::ranges::upper_bound(batches, entry, {}, &topics::Batch::entry);
  if (later == batches.begin()) return std::nullopt;
  return later == batches.end() ? history.span().end : later->first;
}

}  // namespace

RewindCheck::RewindCheck(const topics::State& state, const wire::Subscribe& request)
    : state_(state), has_lineage_(request.lineage.has_value()) {
  const wire::Interest& interest = request.interest;
  if (interest.start.kind == wire::StartKind::offset && interest.durable.empty())
    asked_for_ = Offset{interest.start.value};
  if (!has_lineage_) return;
  const Index shared = state.last_shared_with(*request.lineage);
  if (shared < request.lineage->seen) fork_ = shared;
}

std::optional<wire::TopicPosition> RewindCheck::rewind(const wire::TopicPosition& position) const {
  const topics::Topic& topic = state_.metadata().topic_named(position.topic);
  const bool is_current = position.generation == topic.generation;
  if (!fork_) {
    // Without a lineage, all that shows is a position beyond the end.
    const bool is_ahead = is_current && position.next > std::max(topic.end, asked_for_);
    return !has_lineage_ && is_ahead ? std::optional(wire::TopicPosition{position.topic})
                                     : std::nullopt;
  }

  const auto is_shared = [this](Generation generation) {
    return generation != Generation{} && raw(generation) <= raw(*fork_);
  };
  wire::TopicPosition to{position.topic, topic.generation, {}, std::min(position.handover, *fork_)};
  if (!is_shared(position.generation)) {
    // What it knows as this topic was made, or deleted, on the other branch.
    to.next = std::min(position.next, asked_for_);
    const bool is_news = position.next > to.next || position.generation != Generation{} ||
                         is_shared(topic.generation);
    return is_news ? std::optional(to) : std::nullopt;
  }
  if (!is_current) return std::nullopt;  // It is about to be told of the deletion.

  const topics::History& history = state_.history_of(position.topic);
  const std::optional<Offset> shared_end = end_at(history, *fork_);
  if (position.next <= std::max(shared_end.value_or(Offset{0}), asked_for_)) return std::nullopt;
  to.next =
      std::min(position.next, std::max(shared_end.value_or(history.span().first), asked_for_));
  return to;
}

}  // namespace tanist::delivery
