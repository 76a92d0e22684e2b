#pragma once

#include <set>

#include "coordination/base/units.hpp"
#include "coordination/zookeeper/records.hpp"

namespace tanist::zk {

/// Live claims, by topic.
using ClaimsByTopic = std::map<std::string, std::vector<wire::ClaimReport>>;

/// What a leader has to say of its claims. A new one names them all, a slice at a time.
struct ClaimsUpdate {
  bool begins = false;       // Earlier updates no longer count.
  ClaimsByTopic changed{};   // These are written first.
  ClaimsByTopic found{};     // These are probably right already.
  bool is_complete = false;  // From now on, a topic that has not been named has no claims.

  /// Makes this one say what it and `later` say together.
  void merge(ClaimsUpdate later);
};

/// Keeps a znode for each live claim. The log decides; this only follows, for people and tools.
///
/// Clients decide how many claims there are, and a ZooKeeper that runs out of memory holds no
/// election. So claims beyond these limits get no znode, the lowest ranks of a topic first.
class ClaimMirror {
 public:
  /// An estimate of what the znodes take of ZooKeeper's heap.
  static constexpr std::size_t max_heap_bytes = 96_MiB;
  static constexpr std::size_t max_claims_per_topic = 10'000;

  /// The first time that it leaves a claim out, it says so with an error, and still does all the
  /// rest.
  Result<> update(const ClaimsUpdate& update);

  /// Forgets what ZooKeeper holds, so that everything is read and compared again.
  void invalidate() { listed_ = false; }

  /// Writes one batch, if the `leader` znode still has `fence` as its version. Returns whether
  /// more is to do.
  Result<bool> advance(Session& session, std::int32_t fence);

 private:
  using Children = std::map<std::string, std::string>;  // Name to data.
  struct Batch;

  /// Says whether all of them fit.
  bool want(const std::string& topic, const std::vector<wire::ClaimReport>& claims,
            std::set<std::string>& queue);
  Result<> list_topics(Session& session);
  Result<> read_topic(Session& session, const std::string& topic);
  Result<> write_batch(Session& session, std::int32_t fence);

  /// Adds writes until the topic is right or the batch is full, and says which.
  bool plan(const std::string& topic, Batch& batch);

  // Topics go by their escaped names.
  std::optional<std::map<std::string, Children>> wanted_;  // Nothing until an update begins.
  bool is_complete_ = false;
  std::map<std::string, Children> held_;
  std::set<std::string> unread_;
  std::set<std::string> urgent_;
  std::set<std::string> dirty_;
  bool listed_ = false;
  std::size_t heap_bytes_ = 0;  // Of `wanted_`.
  bool has_left_out_ = false;
};

}  // namespace tanist::zk
