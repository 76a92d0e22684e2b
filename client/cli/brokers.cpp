// The commands that change the cluster itself: its level and its members.
#include "client/cli/status.hpp"

namespace tanist::cli {
namespace {

constexpr Duration join_report_interval = 1s;

struct BrokerFlags {
  std::uint32_t id = 0;
  bool learner = false;
};

std::string describe_join(const BrokerStatus& broker) {
  if (broker.role == BrokerRole::down) return fmt::format("broker {} does not answer", broker.id);
  if (broker.caught_up)
    return fmt::format("broker {} has caught up, and waits for its vote", broker.id);
  if (broker.lag == 0) return fmt::format("broker {} is copying the history", broker.id);
  return fmt::format("broker {} is copying the history, and is {} log entries behind", broker.id,
                     broker.lag);
}

Result<Exit> add_broker(Invocation& invocation, const BrokerFlags& flags) {
  std::optional<Instant> next_report;
  const auto on_progress = [&](const BrokerStatus& broker) {
    if (next_report && steady_now() < *next_report) return;
    // At first the leader has yet to hear from it, which is no news.
    notice(next_report
               ? describe_join(broker)
               : fmt::format("broker {} is a learner; waiting for it to catch up", flags.id));
    next_report = steady_now() + join_report_interval;
  };
  try {
    print_status(invocation,
                 invocation.client().add_broker(flags.id, {flags.learner, on_progress}));
  } catch (const Exception& error) {
    if (error.kind() != Exception::Kind::closed || !next_report) throw;
    return fail(Errc::unreachable,
                "stopped waiting; the cluster goes on adding broker {}, unless you remove it",
                flags.id);
  }
  return Exit::done;
}

Result<Exit> remove_broker(Invocation& invocation, const BrokerFlags& flags) {
  invocation.expect_failover();
  print_status(invocation, invocation.client().remove_broker(flags.id));
  return Exit::done;
}

}  // namespace

void add_brokers(Command& program) {
  Command brokers = program.subcommand(
      "brokers", "Add a broker to the running cluster, or remove one", "tanist brokers add 4");
  const auto flags = std::make_shared<BrokerFlags>();

  Command add = brokers.subcommand(
      "add", "Add a broker that was started with --join, or give a learner a vote",
      "tanist brokers add 4 --learner");
  add.number("ID", "The broker's --id", flags->id, 1, highest_broker_id).required();
  add.toggle("--learner", "Leave it a learner, which has every message and no vote",
             flags->learner);
  define(add, "How long to wait for the cluster, or for a broker that is down (default 10s)", flags,
         add_broker);

  Command remove =
      brokers.subcommand("remove", "Remove a broker for good, whether it leads, follows or is dead",
                         "tanist brokers remove 1");
  remove.number("ID", "The broker's --id", flags->id, 1, highest_broker_id).required();
  define(remove, waits_for_cluster, flags, remove_broker);
}

void add_upgrade(Command& program) {
  Command command = program.subcommand(
      "upgrade", "Raise the cluster to the highest level that all its brokers have, for good",
      "tanist upgrade");
  define(command, waits_for_cluster, [](Invocation& invocation) {
    print_status(invocation, invocation.client().upgrade());
    return Exit::done;
  });
}

}  // namespace tanist::cli
