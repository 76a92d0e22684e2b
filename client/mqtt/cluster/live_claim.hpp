#pragma once

#include "client/mqtt/cluster/group_commit.hpp"
#include "client/mqtt/cluster/mailbox.hpp"
#include "client/mqtt/core/cluster.hpp"

namespace tanist::mqtt {

/// A `Publisher`, for the core. Borrows `pool` and `commit`.
class LiveClaim final : public Cluster::Claim, GroupCommit::Source {
 public:
  LiveClaim(Mailbox& mailbox, ClientPool& pool, GroupCommit& commit, const ClaimTerms& terms,
            Cluster::OnStatus on_status, std::function<void(const Outcome&)> on_outcome);
  ~LiveClaim() override;

  void publish(const ApplicationMessage& message, const PublishTerms& terms) override;

 private:
  void on_open();
  std::size_t hand_over() override;
  void on_settled(std::uint64_t count, const Outcome& outcome);

  Mailbox::Slot<LiveClaim> slot_;
  GroupCommit& commit_;
  Cluster::OnStatus on_status_;
  std::function<void(const Outcome&)> on_outcome_;
  std::optional<ClientPool::Seat> seat_;
  std::optional<Publisher> publisher_;
  client::Burst gathered_;
};

}  // namespace tanist::mqtt
