#include "client/cli/render.hpp"

namespace tanist::cli {

namespace {

std::string render_status(const ClusterStatus& status, bool json) {
  Json brokers = Json::array();
  Table rows{{"BROKER", "ROLE", "LAG", "ENDPOINT"}};
  for (const BrokerStatus& broker : status.brokers) {
    brokers.push_back({{"id", broker.id},
                       {"role", to_string(broker.role)},
                       {"lag", broker.lag},
                       {"endpoint", broker.endpoint}});
    rows.push_back({std::to_string(broker.id), to_string(broker.role), std::to_string(broker.lag),
                    broker.endpoint});
  }
  if (json)
    return render({{"epoch", status.epoch}, {"leader", status.leader}, {"brokers", brokers}});
  return fmt::format("Broker {} leads epoch {}.\n{}", status.leader, status.epoch,
                     render_table(rows));
}

}  // namespace

void add_status(Command& program) {
  Command command =
      program.subcommand("status", "Show the leader and how the other brokers keep up",
                         "tanist status -z 127.0.0.1:2181");
  define(command, waits_for_cluster, [](Invocation& invocation) {
    invocation.print(render_status(invocation.client().status(), invocation.flags().json));
    return Exit::done;
  });
}

void add_step_down(Command& program) {
  Command command = program.subcommand(
      "step-down", "Have the leader hand over to another broker, and show the result",
      "tanist step-down");
  define(command, waits_for_cluster, [](Invocation& invocation) {
    invocation.expect_failover();
    invocation.print(render_status(invocation.client().step_down(), invocation.flags().json));
    return Exit::done;
  });
}

}  // namespace tanist::cli
