// The status of a cluster that may have no leader, or no room for another client.
#include <tanist/client.hpp>

#include "client/src/query.hpp"
#include "client/src/reports.hpp"
#include "client/src/status_probe.hpp"
#include "coordination/zookeeper/broker_list.hpp"

namespace tanist {
namespace {

/// It doubles with each round, so that a long link gets its time too.
constexpr Duration first_patience = 500ms;
constexpr Duration longest_probe = 2s;

/// It is 0 until the client has found its cluster.
ClusterId cluster_of(client::Runtime& runtime) {
  const client::Lock lock = runtime.lock();
  return runtime.connection().core().discovery().cluster();
}

/// Only a follower knows how its own readers fare. It has none before level 2.
ClusterStatus with_warnings_of_followers(client::Runtime& runtime, ClusterId cluster,
                                         wire::StatusReport report) {
  ClusterStatus status = client::status_of(std::move(report));
  if (status.level < 2 || status.reporter != status.leader) return status;
  std::vector<std::string> followers;
  for (const BrokerStatus& broker : status.brokers) {
    if (broker.id != status.leader && broker.role != BrokerRole::down &&
        parse_endpoint(broker.endpoint)) {
      followers.push_back(broker.endpoint);
    }
  }
  const Duration patience = std::min(runtime.timeout(), longest_probe);
  for (wire::StatusReport& own :
       client::probe_each(followers, cluster, runtime.credentials(), patience)) {
    ClusterStatus follower = client::status_of(std::move(own));
    // From this host, an address such as a loopback one may lead to another broker. Without
    // the cluster's id, only the epoch tells one of another cluster apart.
    if (follower.reporter == status.leader || follower.epoch != status.epoch) continue;
    for (ClusterWarning& warning : follower.warnings) {
      if (warning.code.starts_with("subscriber_")) status.warnings.push_back(std::move(warning));
    }
  }
  std::ranges::stable_sort(status.warnings, std::greater(), &ClusterWarning::severity);
  return status;
}

ClusterStatus ask_directly(client::Runtime& runtime, const std::vector<std::string>& brokers) {
  std::vector<std::string> endpoints;
  endpoints.reserve(brokers.size());
  for (const std::string& broker : brokers)
    endpoints.push_back(client::value_of(parse_endpoint(broker)).endpoint());
  client::ProbeResult found = client::probe_status(endpoints, ClusterId{}, runtime.credentials(),
                                                   std::min(runtime.timeout(), longest_probe));
  if (found.report)
    return with_warnings_of_followers(runtime, ClusterId{}, std::move(*found.report));
  throw Exception(Exception::Kind::unreachable,
                  "no broker has answered" + (found.failure.empty() ? "" : "; " + found.failure));
}

client::ProbeResult probe_known_brokers(client::Runtime& runtime,
                                        std::vector<std::string> endpoints, Duration patience) {
  client::Lock lock = runtime.lock();
  const client::LeaderDiscovery& discovery = runtime.connection().core().discovery();
  endpoints.insert(endpoints.end(), discovery.endpoints().begin(), discovery.endpoints().end());
  const ClusterId cluster = discovery.cluster();
  lock.unlock();
  return client::probe_status(endpoints, cluster, runtime.credentials(), patience);
}

}  // namespace

// The leader is asked in the usual way first, which a broker of 0.1 understands too.
ClusterStatus Client::diagnose(const std::vector<std::string>& brokers) {
  client::Runtime& runtime = client::state_of(runtime_);
  if (!brokers.empty()) return ask_directly(runtime, brokers);

  const Instant deadline = runtime.deadline();
  std::optional<zk::BrokerList> registered;
  for (Duration patience = first_patience;; patience *= 2) {
    std::optional<Exception> refusal;
    try {
      const Duration wait = std::min(patience, deadline - steady_now());
      auto report =
          client::ask_for<wire::StatusReport>(runtime, wire::AskStatus{}, wait - runtime.timeout());
      return with_warnings_of_followers(runtime, cluster_of(runtime), std::move(report));
    } catch (const Exception& error) {
      if (error.kind() == Exception::Kind::rejected) {
        refusal = error;
      } else if (error.kind() != Exception::Kind::unreachable) {
        throw;
      }
    }
    if (!registered) registered.emplace(runtime.zookeeper());
    client::ProbeResult found =
        probe_known_brokers(runtime, registered->endpoints(), std::min(patience, longest_probe));
    const bool is_late = steady_now() >= deadline;
    if (found.is_from_leader() || (is_late && found.report && found.report->leader == BrokerId{}))
      return with_warnings_of_followers(runtime, cluster_of(runtime), std::move(*found.report));
    if (refusal) throw Exception(*refusal);
    if (!is_late) continue;
    const client::Lock lock = runtime.lock();
    throw runtime.timed_out(runtime.connection(), runtime.timeout());
  }
}

}  // namespace tanist
