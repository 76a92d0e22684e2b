#include "client/cli/status.hpp"

#include "client/cli/render.hpp"

namespace tanist::cli {
namespace {

Json json_of(const ClusterStatus& status) {
  Json brokers = Json::array();
  for (const BrokerStatus& broker : status.brokers) {
    brokers.push_back({{"id", broker.id},
                       {"role", to_string(broker.role)},
                       {"lag", broker.lag},
                       {"endpoint", broker.endpoint},
                       {"version", broker.version.empty() ? Json() : Json(broker.version)},
                       {"subscriptions", or_null(broker.subscriptions)},
                       {"voter", broker.voter},
                       {"joining", broker.joining},
                       {"caught_up", broker.caught_up}});
  }
  return {{"epoch", status.epoch},
          {"leader", status.leader},
          {"brokers", brokers},
          {"level", status.level}};
}

std::string text_of(const ClusterStatus& status) {
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  Table rows{
      {"BROKER", "ROLE", "LAG", "ENDPOINT", "VERSION", "VOTER", "CAUGHT-UP", "SUBSCRIPTIONS"}};
  for (const BrokerStatus& broker : status.brokers) {
    const char* unless_voter = broker.joining ? "joining" : "no";
    rows.push_back({std::to_string(broker.id), to_string(broker.role), std::to_string(broker.lag),
                    or_dash(broker.endpoint), or_dash(broker.version),
                    broker.voter ? "yes" : unless_voter, broker.caught_up ? "yes" : "no",
                    broker.subscriptions ? std::to_string(*broker.subscriptions) : "-"});
  }
  return fmt::format("Broker {} leads epoch {}. The cluster is at level {}.\n{}", status.leader,
                     status.epoch, status.level, render_table(rows));
}

}  // namespace

void print_status(Invocation& invocation, const ClusterStatus& status) {
  invocation.print(invocation.flags().json ? render(json_of(status)) : text_of(status));
}

void add_status(Command& program) {
  Command command =
      program.subcommand("status", "Show the leader and how the other brokers keep up",
                         "tanist status -z 127.0.0.1:2181");
  define(command, waits_for_cluster, [](Invocation& invocation) {
    print_status(invocation, invocation.client().status());
    return Exit::done;
  });
}

void add_step_down(Command& program) {
  Command command = program.subcommand(
      "step-down", "Have the leader hand over to another broker, and show the result",
      "tanist step-down");
  define(command, waits_for_cluster, [](Invocation& invocation) {
    invocation.expect_failover();
    print_status(invocation, invocation.client().step_down());
    return Exit::done;
  });
}

}  // namespace tanist::cli
