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

  /// It then reads a change only after once to twice so long, and meanwhile sees no further one.
  void set_delay(Duration delay) { worker_.set_delay(delay); }
  void hurry() { worker_.hurry(); }  // Ends that wait.

  bool is_connected() const { return worker_.is_connected(); }
  std::string trouble() const { return worker_.trouble(); }

 private:
  Worker worker_;
};

}  // namespace tanist::zk
