#pragma once

#include <csignal>
#include <memory>

#include "coordination/base/random.hpp"
#include "coordination/base/stop_signal.hpp"
#include "deploy/cluster/sandbox.hpp"

namespace tanist::deploy {

constexpr Duration patience = 2min;

/// What the workloads of one run borrow. Main thread only.
struct Context {
  Sandbox& sandbox;
  Random& random;
  StopSignal& stop;

  Client connect() const { return sandbox.cluster().connect({.timeout = 2min}); }
  void let_time_pass() const { stop.wait_until(steady_now() + random.between(0ms, 1500ms)); }

  /// For up to one and a half leases.
  Result<> freeze(Process& process) const {
    TRY(process.pause());
    let_time_pass();
    process.signal(SIGCONT);
    return {};
  }
};

/// Some clients that use the cluster in one way, and keep a record.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual Result<> start() = 0;

  /// Kills, freezes or stalls one of its clients, while the cluster is up.
  virtual Result<> disturb() = 0;

  /// In every round, just before or just after the brokers are struck. What it strikes of its own
  /// stays down until `await_progress`.
  virtual Result<> strike_too(bool /*with_leader*/) { return {}; }
  virtual Result<> await_progress() = 0;

  /// All do so before the first audit, or a slow audit would give the next ever more to read.
  virtual Result<> stop_publishing() { return {}; }

  /// Stops its clients, holds their records against the promises, and prints what it found.
  virtual Result<> audit() = 0;
};

/// Two rival publishers, and subscribers who must all see what those were told is committed.
std::unique_ptr<Workload> make_exclusive_feed(const Context& context, std::string topic);

/// The same with gapless publishers, so no number of their feed may be missing.
std::unique_ptr<Workload> make_gapless_feed(const Context& context, std::string topic);

/// A durable subscriber and its standby, who between them must print every message of `pattern`.
std::unique_ptr<Workload> make_durable_group(const Context& context, std::string name,
                                             std::string pattern);

/// Workers that must publish one result for each job, in the order of its key. It needs level 2.
std::unique_ptr<Workload> make_work_group(const Context& context);

/// Commits to several topics one at a time, and has wildcard subscribers that must keep that order.
std::unique_ptr<Workload> make_wildcard_order(const Context& context);

/// MQTT clients at QoS 1 and 2, whose sessions must outlive their gateways. It needs level 2.
std::unique_ptr<Workload> make_mqtt_gateways(const Context& context);

}  // namespace tanist::deploy
