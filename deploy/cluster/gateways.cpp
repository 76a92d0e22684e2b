// The part of `LocalCluster` that runs MQTT gateways.
#include <algorithm>

#include "deploy/cluster/local_cluster.hpp"
#include "deploy/cluster/ports.hpp"

namespace tanist::deploy {

Members LocalCluster::gateways() const {
  Members members;
  if (!plan_.mqtt) return members;
  for (const int id : plan_.broker_ids()) members.push_back(gateway(id));
  return members;
}

/// A gateway has no folder, so its `--name` is what tells it from another cluster's.
std::string LocalCluster::gateway_label(Member member) const {
  return fmt::format("{}-{:08x}", member.name(),
                     static_cast<std::uint32_t>(fs::hash_value(folder(member))));
}

std::vector<std::string> LocalCluster::gateway_command(Member member) const {
  std::vector<std::string> command = identifying_arguments(member);
  command.insert(command.begin(), sibling_program("tanist"));
  const auto add = [&](const std::string& flag, const std::string& value) {
    command.insert(command.end(), {flag, value});
  };
  add("--zookeeper", plan_.zookeeper());
  add("--key-file", client_key_file());
  add("--listen", local_address(plan_.mqtt_port(member.id)));
  add("--websocket", local_address(plan_.websocket_port(member.id)));
  add("--http", local_address(plan_.gateway_http_port(member.id)));
  return command;
}

Result<> LocalCluster::start_gateways(const Members& members) {
  TRY(start(members));
  const auto serves = [this](Member member) {
    return ask(plan_.gateway_http_port(member.id), "GET /readyz HTTP/1.0\r\n\r\n")
        .starts_with("HTTP/1.1 200");
  };
  return await(members, "the MQTT gateways to serve",
               [&] { return std::ranges::all_of(members, serves); });
}

}  // namespace tanist::deploy
