#pragma once

#include <set>

#include "broker/history/retention.hpp"

namespace tanist::history {

/// Says which topics retention should look at next, and remembers what each takes of the room. So
/// a topic costs no time while nothing can have changed for it. Borrows `state`.
class ReviewSchedule {
 public:
  explicit ReviewSchedule(const topics::State& state) : state_(state) {}

  void review_by(const std::string& topic, Instant due);

  /// A sweep that is under way goes on, so that asking again and again leaves out no topic.
  void review_all() { sweeps_left_ = swept_.empty() ? 1 : 2; }

  /// Up to `count` topics that were due at `time`, or that `review_all` has yet to reach.
  std::vector<std::string> take(Instant time, std::size_t count);
  bool has_due(Instant time) const {
    return sweeps_left_ > 0 || (!due_.empty() && due_.begin()->first <= time);
  }

  /// For each topic that was taken.
  void on_reviewed(const std::string& topic, const TopicReview& review, Instant now);

  Usage promised() const { return promised_; }
  std::size_t yielding_topics() const { return yielding_topics_; }

 private:
  struct Entry {
    Usage promised{};
    bool yields = false;
    std::optional<Instant> due{};
  };

  const topics::State& state_;
  topics::IndexedMap<Entry> entries_;
  std::set<std::pair<Instant, std::string_view>> due_;  // The names are those in `entries_`.
  int sweeps_left_ = 0;
  std::string swept_;
  Usage promised_;
  std::size_t yielding_topics_ = 0;
};

}  // namespace tanist::history
