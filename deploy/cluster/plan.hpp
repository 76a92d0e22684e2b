#pragma once

#include <map>
#include <set>

#include "deploy/cluster/process.hpp"

namespace tanist::deploy {

constexpr int highest_broker_id = 999;

/// The shape and the ports of a local cluster. It is the file `cluster.json`.
/// Brokers and ZooKeeper nodes count from 1.
struct Plan {
  int brokers = 3;  // That founded it.
  int zookeepers = 1;
  std::optional<int> port_base{};
  std::vector<std::string> broker_flags{};
  bool secure = false;

  /// The brokers that joined later, each with its slot: the last digit of its ports. Ids are never
  /// used again, but slots are, so the ports stay in their ranges.
  std::map<int, int> added{};
  std::set<int> removed{};

  bool mqtt = false;  // Each broker has a gateway beside it, with the same id.

  std::vector<int> broker_ids() const;
  int next_id() const;
  Result<> add(int id);
  void remove(int id);

  int slot(int id) const { return added.contains(id) ? added.at(id) : id; }
  int broker_port(int id) const { return (port_base ? *port_base + 10 : 7000) + slot(id); }
  int http_port(int id) const { return (port_base ? *port_base + 20 : 7200) + slot(id); }
  int mqtt_port(int id) const { return (port_base ? *port_base + 50 : 1882) + slot(id); }
  int websocket_port(int id) const { return (port_base ? *port_base + 60 : 8082) + slot(id); }
  int gateway_http_port(int id) const { return (port_base ? *port_base + 70 : 7300) + slot(id); }
  int zookeeper_port(int id) const { return port_base.value_or(2181) + id - 1; }
  int quorum_port(int id) const { return port_base.value_or(7000) + 30 + id; }
  int election_port(int id) const { return port_base.value_or(7000) + 40 + id; }

  std::string endpoint(int broker) const;

  /// HOST:PORT. Nothing if `broker_flags` have their own say in it.
  std::optional<std::string> http(int broker) const;
  std::string zookeeper() const;

  /// The founders, as `--voters` takes them.
  std::string voters() const;

  bool operator==(const Plan&) const = default;
};

fs::path plan_file(const fs::path& dir);
Result<Plan> load_plan(const fs::path& dir);
Result<> save_plan(const fs::path& dir, const Plan& plan);

/// A new cluster has 1, 3 or 5 of each kind of process.
constexpr bool is_cluster_size(int count) { return count == 1 || count == 3 || count == 5; }

}  // namespace tanist::deploy
