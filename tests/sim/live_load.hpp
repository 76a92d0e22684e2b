#pragma once

#include <list>

#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {

/// The share of a random run that relays topics, and that reads them and stored ones from any
/// broker. It begins once the cluster is at level 2. Borrows `cluster`.
class LiveLoad {
 public:
  explicit LiveLoad(SimCluster& cluster) : cluster_(cluster), world_(cluster.world()) {}

  void work();

  /// In a healed world.
  void require_progress();

 private:
  bool chance(std::uint64_t percent) { return world_.scheduler.chance(percent); }
  std::uint64_t below(std::uint64_t bound) { return world_.scheduler.random().below(bound); }
  SimClient& add_client(std::optional<BrokerId> read_from = {});
  void add_publisher();
  void add_reader();
  std::list<SimCluster::Speaker>::iterator any_speaker();
  void publish(const SimCluster::Speaker& speaker);
  void upset(SimClient& client);
  bool have_all_read(const std::string& topic, Offset end);

  SimCluster& cluster_;
  World& world_;
  std::deque<SimClient> clients_;
  std::list<SimCluster::Speaker> speakers_;  // Those that have not been closed.
  std::size_t readers_ = 0;
  std::size_t publishers_ = 0;
  std::size_t messages_ = 0;
};

}  // namespace tanist::sim
