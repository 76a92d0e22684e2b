#pragma once

#include "tests/sim/faults.hpp"

namespace tanist::sim {

/// Changes the cluster of a random run, whatever faults it has just then: replaces the brokers'
/// release, raises the level, and adds and removes members. Borrows `cluster` and `faults`.
class Operator {
 public:
  /// It leaves the members alone unless `changes_members`, and then leaves at least
  /// `fewest_voters`.
  Operator(SimCluster& cluster, Faults& faults, std::size_t fewest_voters, bool changes_members)
      : cluster_(cluster),
        faults_(faults),
        fewest_voters_(fewest_voters),
        changes_members_(changes_members) {}

  void work();

  /// In a healed cluster, whatever it has asked for must be possible.
  void require_progress();

 private:
  bool chance(std::uint64_t percent) { return world_.scheduler.chance(percent); }
  auto& any_of(auto& items) { return items[world_.scheduler.random().below(items.size())]; }
  const wire::Configuration& committed() const { return world_.checker.configuration; }

  void ask_soon(const wire::Question& question);
  void install(SimBroker& broker, Level release);
  void upgrade();
  void add_broker();
  void remove_broker(SimBroker& broker);
  void remove_across_split();
  void retire_removed();

  SimCluster& cluster_;
  Faults& faults_;
  World& world_ = cluster_.world();
  SimClient client_{world_, operator_host};
  std::size_t fewest_voters_;
  bool changes_members_;
  bool has_asked_for_upgrade_ = false;
  std::set<BrokerId> doomed_;  // It has asked for their removal, which may happen at any time.
};

}  // namespace tanist::sim
