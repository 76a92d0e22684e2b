#pragma once

#include <deque>

#include "broker/node/stats.hpp"
#include "broker/replication/replica.hpp"
#include "broker/topics/state.hpp"

namespace tanist::node {

/// Follows a node for its operator: counts, keeps a short timeline, and judges whether the node has
/// caught up. Borrows all that it is given.
class StatsCollector {
 public:
  StatsCollector(const replication::Replica& replica, const storage::Log& log,
                 const topics::State& state, const Instant& now, const WallTime& wall_time)
      : replica_(replica), log_(log), state_(state), now_(now), wall_time_(wall_time) {}

  Counts& counts() { return counts_; }

  /// Gives the handover that the entry caused, if it is news.
  std::optional<HandedOver> on_applied(const topics::Change& change);

  /// After the node has settled who leads, and has applied what it can.
  void on_settled();

  /// It has synced and applied all that its leader had committed a moment ago.
  bool is_caught_up() const;

  /// The same for a shorter moment, which may have been under the last leader.
  bool is_current() const;

  /// Fills in the counts and the gateways.
  void describe(Stats& stats) const;

  /// Fills in the events and the topics.
  void add_lists(Stats& stats) const;

 private:
  struct Goal {
    Index commit;
    Instant set_at;
  };

  void follow_leadership();
  void follow_progress();
  std::vector<TopicSummary> list_topics() const;

  const replication::Replica& replica_;
  const storage::Log& log_;
  const topics::State& state_;
  const Instant& now_;
  const WallTime& wall_time_;

  Counts counts_;
  std::deque<Event> elections_;  // Apart, so that a storm of handovers pushes out none.
  std::deque<Event> handovers_;

  Epoch epoch_ = log_.last().epoch;  // The last that is known to have had a leader.
  std::optional<BrokerId> leader_;
  std::optional<Instant> lost_at_;

  std::optional<Goal> goal_;
  std::optional<Instant> current_at_;       // When the last goal that it reached was set.
  std::optional<Instant> last_current_at_;  // The same, under any leader.
  bool has_ever_caught_up_ = false;         // Until then, entries are old news.
};

}  // namespace tanist::node
