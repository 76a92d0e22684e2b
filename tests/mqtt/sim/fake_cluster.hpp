#pragma once

#include "client/mqtt/state/checkpoint.hpp"
#include "tests/mqtt/sim/fake_brokers.hpp"

namespace tanist::mqtt::sim {

/// One gateway's way to `FakeBrokers`, with delays. What a frozen gateway has sent may arrive much
/// later, and what a dead one has sent may arrive or not.
class FakeCluster final : public Cluster {
 public:
  struct Handlers {
    std::function<void(std::string_view, const Place&)> on_record;
    std::function<void()> on_append_failed;
    std::function<void()> on_lost;
  };

  FakeCluster(FakeBrokers& brokers, Life& life, Handlers handlers);
  ~FakeCluster() override;

  /// As a real gateway does at its start.
  Checkpoint load();

  /// Its workers' leases have run out, so their jobs go to others.
  void lose_lease();

  std::unique_ptr<Claim> claim(const ClaimTerms& terms, OnStatus on_status,
                               std::function<void(const Outcome&)> on_outcome) override;
  std::unique_ptr<Feed> subscribe(const std::string& pattern, Index from,
                                  ReadHandlers handlers) override;
  std::unique_ptr<Worker> join(const Share& share, ReadHandlers handlers) override;
  void keep_only_groups(std::set<Share> shares, Index before) override;
  void append(std::string_view record) override;
  void save_snapshot(GatewayId gateway, Offset taken_at, std::string bytes) override;

 private:
  /// Requests keep their order in one lane, and so do their answers.
  struct Lane {
    Instant leaves{};
    Instant arrives{};
    Instant returns{};
  };
  using Reply = std::function<void()>;

  class FakeClaim;
  class FakeFeed;
  class FakeJob;
  class FakeWorker;

  Instant later(Instant& last) const;

  /// The reply is dropped if the lane has gone.
  void send(const std::shared_ptr<Lane>& lane, std::function<Reply()> request);
  void poll_soon();
  void poll();

  FakeBrokers& brokers_;
  Life& life_;
  Handlers handlers_;
  std::uint64_t id_;
  std::uint64_t holder_;
  std::shared_ptr<Lane> journal_lane_ = std::make_shared<Lane>();
  std::shared_ptr<Lane> other_lane_ = std::make_shared<Lane>();
  std::size_t next_record_ = 0;
  bool will_poll_ = false;

  /// Of the feeds and the workers. Each says whether it has more to come.
  std::map<std::uint64_t, std::function<bool()>> polled_;
  std::uint64_t handles_ = 0;
};

}  // namespace tanist::mqtt::sim
