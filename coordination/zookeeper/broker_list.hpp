#pragma once

#include "coordination/zookeeper/worker.hpp"

namespace tanist::zk {

/// Where the brokers are that have registered, read with a session of its own.
class BrokerList {
 public:
  explicit BrokerList(Location location);

  /// Any thread. Each call has them read again, for the next. Empty until ZooKeeper has answered.
  std::vector<std::string> endpoints();

 private:
  Result<> read(Session& session);

  std::mutex mutex_;
  std::vector<std::string> endpoints_;
  Worker worker_;  // Last, since its thread uses the others.
};

}  // namespace tanist::zk
