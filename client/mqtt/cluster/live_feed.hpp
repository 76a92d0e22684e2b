#pragma once

#include "client/mqtt/cluster/client_pool.hpp"
#include "client/mqtt/cluster/mailbox.hpp"
#include "client/mqtt/core/cluster.hpp"
#include "client/mqtt/core/stats.hpp"

namespace tanist::mqtt {

/// A `Subscription`, for the core. Borrows `pool` and `stats`.
class LiveFeed final : public Cluster::Feed {
 public:
  LiveFeed(Mailbox& mailbox, ClientPool& pool, Stats& stats, std::string pattern, Index from,
           Cluster::ReadHandlers handlers);

  std::optional<Arrival> next() override;

 private:
  void open();
  void on_open();
  void end(const Exception& error);

  Mailbox::Slot<LiveFeed> slot_;
  ClientPool& pool_;
  Stats& stats_;
  std::string pattern_;
  Index from_;
  Cluster::ReadHandlers handlers_;
  std::optional<ClientPool::Seat> seat_;
  std::optional<Subscription> subscription_;
};

}  // namespace tanist::mqtt
