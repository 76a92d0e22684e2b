#pragma once

#include "coordination/zookeeper/worker.hpp"
#include "coordination/zookeeper/znodes.hpp"

namespace tanist::zk {

/// A client's only use of ZooKeeper: a watch on the `leader` znode.
class LeaderWatch {
 public:
  /// `report` is called on the watch's thread, perhaps with the same record again. An error is
  /// final.
  LeaderWatch(Location location, std::function<void(Result<LeaderRecord>)> report);

  // Any thread.

  /// While it is patient, it reads a change only after a second or two. A crowd's reads would
  /// otherwise all come in the middle of a failover.
  void set_patient(bool is_patient) { worker_.set_patient(is_patient); }

  bool is_connected() const { return worker_.is_connected(); }
  std::string trouble() const { return worker_.trouble(); }

 private:
  Worker worker_;
};

}  // namespace tanist::zk
