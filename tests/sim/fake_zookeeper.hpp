#pragma once

#include "broker/replication/context.hpp"
#include "client/src/core/leader_discovery.hpp"

namespace tanist::sim {

/// The two znodes that elections use.
class FakeZooKeeper {
 public:
  const std::optional<client::LeaderHint>& leader() const { return leader_; }

  replication::EpochReply serve(const replication::EpochRequest& request) {
    if (request.take) {
      if (request.version != version_) return {request.ticket};
      epoch_ = *request.take;
      ++version_;
      if (std::exchange(loses_reply_, false)) return {request.ticket};
    }
    return {request.ticket, true, epoch_, version_};
  }

  void announce(const client::LeaderHint& leader) {
    if (!leader_ || leader_->epoch < leader.epoch) leader_ = leader;
  }

  void lose_reply_to_next_write() { loses_reply_ = true; }

 private:
  bool loses_reply_ = false;
  Epoch epoch_{};
  std::int32_t version_ = -1;
  std::optional<client::LeaderHint> leader_;
};

}  // namespace tanist::sim
