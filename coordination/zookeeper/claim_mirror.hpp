#pragma once

#include <set>

#include "coordination/zookeeper/records.hpp"

namespace tanist::zk {

/// Live claims, by topic.
using ClaimsByTopic = std::map<std::string, std::vector<wire::ClaimReport>>;

/// Keeps a znode for each live claim. The log decides; this only follows, for people and tools.
class ClaimMirror {
 public:
  /// With `complete`, topics that are not named have no claims.
  void update(const ClaimsByTopic& topics, bool complete);

  /// Forgets what ZooKeeper holds, so that everything is read and compared again.
  void distrust() { listed_ = false; }

  /// Writes one batch, if the `leader` znode still has `fence` as its version. Returns whether
  /// more is to do.
  Result<bool> advance(Session& session, std::int32_t fence);

 private:
  using Children = std::map<std::string, std::string>;  // Name to data.

  Result<> list_topics(Session& session);
  Result<> read_topic(Session& session, const std::string& topic);
  Result<> write_batch(Session& session, std::int32_t fence);

  /// Adds writes until the topic is right or the batch is full, and says which.
  bool plan(const std::string& topic, std::vector<Write>& writes);

  // Topics go by their escaped names.
  std::optional<std::map<std::string, Children>> wanted_;  // Nothing until a complete update.
  std::map<std::string, Children> held_;
  std::set<std::string> unread_;
  std::set<std::string> dirty_;
  bool listed_ = false;
};

}  // namespace tanist::zk
