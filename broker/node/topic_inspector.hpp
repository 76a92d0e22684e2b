#pragma once

#include "broker/delivery/relay_buffer.hpp"
#include "broker/history/store.hpp"
#include "broker/node/stats_topics.hpp"

namespace tanist::node {

/// Describes topics for an operator. While somebody wants them all, it copies them to a table again
/// and again, a slice at a time, and rests for most of the time. Borrows all that it is given.
class TopicInspector {
 public:
  TopicInspector(const history::Store& store, const delivery::RelayBuffer& relays,
                 const topics::Limits& limits)
      : store_(store), relays_(relays), limits_(limits) {}

  /// Without its subscribers.
  TopicView view_of(const std::string& name, WallTime now) const;

  /// Nothing is kept while it is not wanted.
  void set_table_wanted(bool is_wanted);
  void take_slice(Instant now, WallTime wall_time);
  bool needs_slice() const { return next_ != nullptr; }

  /// The last that was finished, or null.
  const std::shared_ptr<const TopicTable>& table() const { return table_; }

 private:
  std::vector<wire::DurableReport> durables_on(const std::string& name, WallTime now) const;
  TopicRow row_of(const std::string& name, const topics::Topic& topic, Instant now);
  std::optional<float> rate_of(const TopicRow& row);

  const history::Store& store_;
  const topics::State& state_ = store_.state();
  const delivery::RelayBuffer& relays_;
  const topics::Limits& limits_;

  bool is_wanted_ = false;
  std::shared_ptr<const TopicTable> table_;
  std::shared_ptr<TopicTable> next_;
  std::size_t compared_ = 0;  // The rows of `table_` that `next_` has passed.
  Instant began_at_{};
  Instant rests_until_{};
};

}  // namespace tanist::node
