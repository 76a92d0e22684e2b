#pragma once

#include "broker/topics/state.hpp"

namespace tanist::delivery {

/// Checks the positions of a subscriber that resumes against this history, which may have gone back
/// in time since the subscriber last read it. Without that it would pass over the messages that now
/// have its offsets (P3). Borrows both arguments.
class RewindCheck {
 public:
  RewindCheck(const topics::State& state, const wire::Subscribe& request);

  /// Where the subscriber must go on from, if it cannot from `position`.
  std::optional<wire::TopicPosition> rewind(const wire::TopicPosition& position) const;

  /// Nothing if the subscriber is on this branch of history, or has not said which it is on.
  std::optional<Index> fork() const { return fork_; }

 private:
  bool is_waiting(const wire::TopicPosition& position) const;

  const topics::State& state_;
  bool has_lineage_;
  const wire::Interest& interest_;
  std::optional<Index> fork_;
};

}  // namespace tanist::delivery
