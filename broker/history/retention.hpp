#pragma once

#include "broker/history/room.hpp"
#include "broker/history/time_search.hpp"
#include "broker/topics/limits.hpp"

namespace tanist::history {

/// What one topic takes of the room, and when that may change although the topic does not.
struct TopicReview {
  Usage promised{};
  bool yields = false;
  std::optional<Duration> again_in{};
};

struct TrimPlan {
  std::vector<topics::Trim> trims;
  Room room;                // As it will be after them.
  bool is_waiting = false;  // More would be trimmed, but for a read.
  std::vector<TopicReview> reviews{};
};

/// What the topics must let go of: first by their own limits, and then, if together they are over
/// budget, the largest of those with only the default limits, down to one level. So a busy topic
/// never pushes out a quiet one, nor one that was promised its room. Borrows all that it is given.
class TrimPlanner {
 public:
  /// `pending` has the limits and holds as of the point in the log where the trims will be.
  TrimPlanner(Store& store, const topics::Metadata& pending, const topics::Limits& limits,
              std::size_t history_bytes)
      : store_(store), pending_(pending), limits_(limits), history_bytes_(history_bytes) {}

  TrimPlan plan(const topics::Ages& ages, Timestamp now);

  /// Only by the limits of these topics, with a review of each. The room is what they alone take.
  TrimPlan plan_limits(const std::vector<std::string>& names, const topics::Ages& ages,
                       Timestamp now);
  Usage budget() const { return {history_bytes_, limits_.max_batches_at(store_.state().level())}; }

  /// Of the topic's batches that are proposed and not yet applied.
  std::uint64_t pending_bytes(const std::string& topic) const;

 private:
  struct Keeping;

  Keeping keeping_of(const std::string& topic, const topics::History& history) const;
  void keep_to_limits(Keeping& keeping, const topics::Ages& ages, Timestamp now, TrimPlan& plan);
  Usage with_pending(const Keeping& keeping) const;
  bool conclude(const Keeping& keeping, Timestamp now, TrimPlan& plan) const;
  std::optional<Duration> time_to_review(const Keeping& keeping, const topics::Ages& ages) const;
  bool may_search(Keeping& keeping);
  void keep_from(Keeping& keeping, Offset first, bool is_interim = false);
  void keep_within(Keeping& keeping, const std::function<bool(Usage)>& fits);
  void apply_limits(Keeping& keeping, const topics::Ages& ages, Timestamp now);
  Usage promised_part(const Keeping& keeping) const;
  void share_out(std::vector<Keeping>& topics, std::uint64_t Usage::*measure, std::uint64_t room);

  Store& store_;
  const topics::Metadata& pending_;
  const topics::Limits& limits_;
  std::size_t history_bytes_;
  std::size_t searches_left_ = 0;
  std::optional<std::string> next_first_;  // The next plan begins with this topic.
};

}  // namespace tanist::history
