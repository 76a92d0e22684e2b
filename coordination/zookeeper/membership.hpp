#pragma once

#include "coordination/base/resolver.hpp"
#include "coordination/zookeeper/port_probe.hpp"
#include "coordination/zookeeper/records.hpp"

namespace tanist::zk {

/// What ZooKeeper says of the cluster, as one broker sees it.
struct Members {
  std::optional<ClusterRecord> cluster;  // Nothing until every voter is present, and in none.
  std::map<BrokerId, BrokerRecord> brokers;
};

/// Registers one broker, finds the others, and creates the cluster when all are ready. It puts back
/// whatever ZooKeeper has lost.
class Membership {
 public:
  Membership(BrokerId id, BrokerRecord self);

  /// The latest that this broker knows to be committed.
  void set_configuration(wire::Configuration configuration) { known_ = std::move(configuration); }

  /// For the leader: makes the `cluster` znode show that, while the `leader` znode has this
  /// version.
  Result<> show_configuration(Session& session, std::int32_t fence);

  /// Leaves watches on all that it reads. `Errc::invalid` means that this broker does not belong
  /// here; it has then written nothing. `Errc::closed` means that it has been removed.
  Result<Members> reconcile(Session& session);

 private:
  Result<> check_belongs(const ClusterRecord& cluster) const;
  Result<> check_same_backup(Session& session) const;
  Result<> register_self(Session& session);
  bool is_leftover(const BrokerRecord& record);
  std::optional<ClusterRecord> record_to_create(const Members& members) const;

  BrokerId id_;
  BrokerRecord self_;
  wire::Configuration known_;
  std::optional<Instant> id_taken_since_;
  Resolver resolver_{Families::ipv4_first};
  std::optional<PortProbe> probe_;
  Address probed_;
};

/// Why a broker that has been removed stops.
Error removed_error(BrokerId broker);

}  // namespace tanist::zk
