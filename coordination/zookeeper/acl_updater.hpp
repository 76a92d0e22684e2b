#pragma once

#include "coordination/zookeeper/session.hpp"

namespace tanist::zk {

/// Takes a tree that was made without a password, or with one that is now retired, away from
/// everybody else. Clients decide how large the tree is, so it goes a few znodes at a time, and an
/// election never waits for long.
class AclUpdater {
 public:
  /// Does nothing while an earlier pass is under way.
  void begin(const std::string& root);

  /// Returns whether more is to do. After a failure it goes on where it was.
  Result<bool> advance(Session& session);

 private:
  struct Visit {
    std::string path;
    bool children_are_listed = false;
  };

  Result<> visit_next(Session& session);

  std::vector<Visit> stack_;
};

}  // namespace tanist::zk
