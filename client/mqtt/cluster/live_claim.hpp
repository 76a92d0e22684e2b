#pragma once

#include "client/mqtt/cluster/client_pool.hpp"
#include "client/mqtt/cluster/mailbox.hpp"
#include "client/mqtt/core/cluster.hpp"

namespace tanist::mqtt {

/// A `Publisher`, for the core.
class LiveClaim final : public Cluster::Claim {
 public:
  LiveClaim(Mailbox& mailbox, ClientPool& pool, const ClaimTerms& terms,
            Cluster::OnStatus on_status, std::function<void(const Fate&)> on_fate);
  ~LiveClaim() override;

  void publish(const ApplicationMessage& message, const PublishTerms& terms) override;

 private:
  void on_open();

  Mailbox::Slot<LiveClaim> slot_;
  Cluster::OnStatus on_status_;
  std::function<void(const Fate&)> on_fate_;
  std::optional<ClientPool::Seat> seat_;
  std::optional<Publisher> publisher_;
};

}  // namespace tanist::mqtt
