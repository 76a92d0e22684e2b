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
  Json warnings = Json::array();
  for (const ClusterWarning& warning : status.warnings) {
    warnings.push_back({{"severity", to_string(warning.severity)},
                        {"code", warning.code},
                        {"problem", warning.problem},
                        {"risk", warning.risk},
                        {"remedy", warning.remedy}});
  }
  return {
      {"epoch", status.epoch},       {"leader", status.leader != 0 ? Json(status.leader) : Json()},
      {"brokers", brokers},          {"level", status.level},
      {"reporter", status.reporter}, {"warnings", warnings}};
}

std::string heading_of(const ClusterStatus& status) {
  const std::string leader =
      status.leader != 0 ? fmt::format("Broker {} leads epoch {}", status.leader, status.epoch)
                         : "There is no leader";
  const std::string source =
      status.reporter == status.leader ? "" : fmt::format(", says broker {}", status.reporter);
  return fmt::format("{}{}. The cluster is at level {}.", leader, source, status.level);
}

std::string text_of(const ClusterStatus& status) {
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  const auto if_led = [&](const std::string& text) {
    return status.reporter == status.leader ? text : "-";
  };
  Table rows{
      {"BROKER", "ROLE", "LAG", "ENDPOINT", "VERSION", "VOTER", "CAUGHT-UP", "SUBSCRIPTIONS"}};
  for (const BrokerStatus& broker : status.brokers) {
    const char* unless_voter = broker.joining ? "joining" : "no";
    rows.push_back({std::to_string(broker.id), to_string(broker.role),
                    if_led(std::to_string(broker.lag)), or_dash(broker.endpoint),
                    or_dash(broker.version), broker.voter ? "yes" : unless_voter,
                    if_led(broker.caught_up ? "yes" : "no"),
                    broker.subscriptions ? std::to_string(*broker.subscriptions) : "-"});
  }
  std::string text = heading_of(status) + "\n" + render_table(rows);
  for (const ClusterWarning& warning : status.warnings) {
    text += fmt::format("\n\n{}: {}.\n  {}\n  {}", to_string(warning.severity), warning.problem,
                        warning.risk, warning.remedy);
  }
  return text;
}

ClusterStatus diagnose(Client& client, const std::vector<std::string>& brokers) {
  try {
    return client.diagnose(brokers);
  } catch (const Exception& error) {
    if (!brokers.empty() || error.kind() != Exception::Kind::unreachable) throw;
    throw Exception(
        error.kind(),
        fmt::format("{}; --broker HOST:PORT asks a broker without ZooKeeper", error.what()));
  }
}

Result<Exit> run_status(Invocation& invocation, const std::vector<std::string>& brokers) {
  const ClusterStatus status = diagnose(invocation.client(), brokers);
  print_status(invocation, status);
  if (status.leader != 0) return Exit::done;
  invocation.output().drain();  // So that the error comes last.
  return fail(
      Errc::unreachable,
      "cannot reach a leader, which needs ZooKeeper and a majority of the brokers that can vote");
}

}  // namespace

void print_status(Invocation& invocation, const ClusterStatus& status) {
  invocation.print(invocation.flags().json ? render(json_of(status)) : text_of(status));
}

void add_status(Command& program) {
  Command command = program.subcommand(
      "status", "Show the leader, how the other brokers keep up, and what is wrong",
      "tanist status -z 127.0.0.1:2181");
  const auto brokers = std::make_shared<std::vector<std::string>>();
  command
      .value("--broker", "HOST:PORT", "Ask this broker at once, and without ZooKeeper",
             [brokers](const std::string& text) {
               brokers->push_back(text);
               return Result<>();
             })
      .repeatable();
  define(command, waits_for_cluster, brokers, run_status);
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
