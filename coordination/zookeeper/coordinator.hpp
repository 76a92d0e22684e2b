#pragma once

#include "coordination/zookeeper/acl_updater.hpp"
#include "coordination/zookeeper/claim_mirror.hpp"
#include "coordination/zookeeper/membership.hpp"
#include "coordination/zookeeper/worker.hpp"

namespace tanist::zk {

/// The last epoch issued, and the version of its znode, which is -1 if there is none.
struct IssuedEpoch {
  Epoch epoch{};
  std::int32_t version = -1;
};

/// All that a broker does in ZooKeeper. Its methods only leave a note for its thread, so they never
/// block; every callback runs on that thread.
class Coordinator {
 public:
  struct Handlers {
    std::function<void(const Members&)> on_members;
    /// `Errc::invalid` means that this broker does not belong here. Anything else may pass.
    std::function<void(const Error&)> on_trouble;
  };
  using EpochHandler = std::function<void(const Result<IssuedEpoch>&)>;

  Coordinator(Location location, BrokerId id, const BrokerRecord& self, Handlers handlers);

  bool is_connected() const { return worker_.is_connected(); }
  std::string trouble() const { return worker_.trouble(); }

  /// Reads the epoch znode or, given `next`, writes it if it still has `next.version`. A request
  /// replaces any that has not begun, whose handler is then never called.
  void request_epoch(std::optional<IssuedEpoch> next, EpochHandler handler);

  /// While set, the `leader` znode and the claims' znodes are kept right.
  void set_leadership(std::optional<LeaderRecord> leadership);
  /// A configuration that is committed, as of `epoch`. That epoch's leader shows it in the
  /// `cluster` znode.
  void set_configuration(Epoch epoch, wire::Configuration configuration);

  void mirror_claims(ClaimsUpdate update);

 private:
  /// What the broker has asked for since the last step.
  struct Requests {
    std::optional<IssuedEpoch> next_epoch;
    EpochHandler on_epoch;
    std::optional<LeaderRecord> leadership;
    bool leadership_changed = false;
    std::optional<std::pair<Epoch, wire::Configuration>> configuration;
    ClaimsUpdate claims;
  };

  Result<> step(Session& session, bool changed);
  Result<> check_membership(Session& session);
  Result<> lead(Session& session, bool recheck);
  Result<> announce(Session& session);

  Handlers handlers_;
  std::mutex mutex_;
  Requests requests_;  // Under `mutex_`. All else belongs to the worker's thread.

  Membership membership_;
  bool is_member_ = false;
  Epoch configured_in_{};
  std::optional<LeaderRecord> leadership_;
  std::optional<std::int32_t> fence_;  // The version of the `leader` znode, while it is ours.
  AclUpdater acl_updater_;
  ClaimMirror mirror_;
  Worker worker_;  // Last: its thread uses the rest.
};

}  // namespace tanist::zk
