#pragma once

#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {

/// The share of a random run that uses the brokers as MQTT gateways do. Several clients publish the
/// same idempotent messages, each at its own pace, and readers start at entries of the log. Borrows
/// `cluster`.
class GatewayLoad {
 public:
  explicit GatewayLoad(SimCluster& cluster) : cluster_(cluster), world_(cluster.world()) {}

  void work();

  /// In a healed world, in which the other loads have settled their messages.
  void require_progress();

 private:
  struct Rival {
    SimCluster::Speaker speaker;
    std::array<std::uint64_t, 2> next{};  // By producer.
  };

  bool chance(std::uint64_t percent) { return world_.scheduler.chance(percent); }
  std::uint64_t below(std::uint64_t bound) { return world_.scheduler.random().below(bound); }
  SimClient& add_client(std::optional<BrokerId> read_from = {});
  void add_rival();
  void add_reader();
  void publish(Rival& rival);
  void upset(SimClient& client);
  bool is_done(SimClient& client);

  SimCluster& cluster_;
  World& world_;
  std::deque<SimClient> clients_;
  std::vector<Rival> rivals_;
  std::size_t readers_ = 0;
};

}  // namespace tanist::sim
