#pragma once

#include <deque>
#include <map>
#include <set>

#include "broker/topics/limits.hpp"
#include "broker/topics/state.hpp"
#include "coordination/wire/peer_protocol.hpp"

namespace tanist::delivery {

/// The latest batches of each relayed topic, which subscriptions read as they read a history.
/// Nothing waits for a reader: beyond its limits, the topic that takes most loses its oldest batch,
/// and a topic's newest goes last (P7). Borrows all that it is given.
class RelayBuffer {
 public:
  struct Batch {
    wire::Relayed relayed;
    Index entry;  // The last that was applied when it came, which is its place among stored ones.
  };

  RelayBuffer(const topics::State& state, const topics::Limits& limits)
      : state_(state), limits_(limits) {}

  /// Readers do not see it before `release`.
  void add(wire::Relayed relayed);

  /// Takes in the batches whose entry is applied, and calls `on_news` with the topic of each.
  void release(const std::function<void(const std::string&)>& on_news);

  /// Lets go of what a topic had that has been deleted, or is no longer relayed.
  void on_change(const std::string& topic);
  void clear();

  /// Of any topic, stored or relayed, as far as this broker knows.
  Offset end_of(const std::string& topic) const;

  /// All that a new reader of a relayed topic may have: the last message, if that is here.
  topics::Span latest_of(const std::string& topic) const;

  // Each is null if there is none, and good until the buffer next changes.
  const Batch* first_reaching_past(const std::string& topic, Offset offset) const;
  const Batch* newest_of(const std::string& topic) const;

  /// These two include the batches that have yet to be released.
  std::set<std::string> topics() const;
  std::vector<wire::Relayed> latest_batches_of(const std::string& topic) const;

  std::size_t bytes() const { return bytes_ + waiting_bytes_; }

 private:
  struct Feed {
    Generation generation{};
    Offset end{};
    std::deque<Batch> batches{};
    std::size_t bytes = 0;
  };
  using Feeds = std::map<std::string, Feed, std::less<>>;

  /// Whether it has more than its newest batch, what it takes, and its topic.
  using Weight = std::tuple<bool, std::size_t, std::string_view>;

  const Feed& feed_of(const std::string& topic) const;
  bool is_relayed(const std::string& name, Generation generation) const;
  bool take_in(wire::Relayed relayed);
  void change(Feeds::iterator feed, const auto& action);
  static void drop_oldest(Feed& feed);

  const topics::State& state_;
  const topics::Limits& limits_;
  std::multimap<Index, wire::Relayed> waiting_;
  std::size_t waiting_bytes_ = 0;
  Feeds feeds_;
  std::set<Weight> by_weight_;  // Of the feeds that have a batch.
  std::size_t bytes_ = 0;
};

}  // namespace tanist::delivery
