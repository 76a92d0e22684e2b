#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "coordination/base/command_line.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "deploy/cluster/local_cluster.hpp"
#include "deploy/cluster/ports.hpp"
#include "deploy/cluster/restoring.hpp"
#include "deploy/demo/demo.hpp"

namespace tanist::deploy {
namespace {

using Json = nlohmann::ordered_json;

struct Flags {
  std::string dir = "./tanist-data";
  std::optional<int> brokers;
  std::optional<int> zookeepers;
  std::optional<int> port_base;
  std::vector<std::string> broker_flags;
  std::string restore;
  bool secure = false;
  bool mqtt = false;
  bool detach = false;
  bool json = false;
  std::string target;
  bool learner = false;
  int id = 0;
  DemoOptions demo;
};

void print(const std::string& line) {
  if (write_all(STDOUT_FILENO, line + "\n") || errno == EPIPE) return;
  throw std::runtime_error("cannot write to stdout: " + system_message(errno));
}

Result<int> parse_cluster_size(std::string_view text) {
  const auto count = parse_count(text);
  if (count && *count <= 5 && is_cluster_size(static_cast<int>(*count)))
    return static_cast<int>(*count);
  return fail(Errc::invalid, "{} is not 1, 3 or 5", quote(text));
}

/// The processes of a cluster whose `cluster.json` was removed under them, whatever its size was.
std::optional<LocalCluster> orphans_in(const std::string& dir) {
  if (fs::exists(plan_file(dir))) return std::nullopt;
  const LocalCluster largest(dir, {.brokers = 5, .zookeepers = 5, .mqtt = true}, {});
  return largest.is_any_running() ? std::optional(largest) : std::nullopt;
}

Result<> check_no_orphans(const std::string& dir) {
  if (!orphans_in(dir)) return {};
  return fail(Errc::refused, "{} was removed while its cluster was running; stop that with 'down'",
              printable(plan_file(dir).string()));
}

/// The folder's own settings, if it has any, with the flags on top.
Result<Plan> plan_for(const Flags& flags) {
  if (!flags.broker_flags.empty() && (!flags.broker_flags.front().starts_with('-') ||
                                      std::ranges::count(flags.broker_flags, "--help") > 0)) {
    return fail(Errc::invalid, "{} is no flag for the brokers (see tanistd --help)",
                quote(flags.broker_flags.front()));
  }
  TRY(check_no_orphans(flags.dir));
  const bool exists = fs::exists(plan_file(flags.dir));
  const Result<Plan> saved = exists ? load_plan(flags.dir) : Plan{};
  TRY(saved);
  const Plan plan{flags.brokers.value_or(saved->brokers),
                  flags.zookeepers.value_or(saved->zookeepers),
                  flags.port_base ? flags.port_base : saved->port_base,
                  flags.broker_flags.empty() ? saved->broker_flags : flags.broker_flags,
                  flags.secure || saved->secure,
                  saved->added,
                  saved->removed,
                  flags.mqtt || saved->mqtt};
  Plan running = *saved;
  running.mqtt = plan.mqtt;  // Gateways can join a cluster that runs.
  if (!exists || plan == running) return plan;
  if (plan.brokers != saved->brokers || plan.zookeepers != saved->zookeepers) {
    return fail(Errc::refused,
                "the cluster in {} has --brokers {} --zookeepers {}, which cannot change; use "
                "'add' and 'remove', or another --dir",
                flags.dir, saved->brokers, saved->zookeepers);
  }
  if (!LocalCluster(flags.dir, *saved, {}).is_any_running()) return plan;
  return fail(Errc::refused, "the cluster in {} is running with other settings; run 'down' first",
              flags.dir);
}

std::optional<std::string> page_of(const Plan& plan, int broker) {
  const std::optional<std::string> address = plan.http(broker);
  return address ? std::optional("http://" + *address) : std::nullopt;
}

struct GatewayUrls {
  std::string mqtt;
  std::string websocket;
  std::string http;
};

GatewayUrls urls_of(const Plan& plan, int gateway) {
  return {"mqtt://" + local_address(plan.mqtt_port(gateway)),
          "ws://" + local_address(plan.websocket_port(gateway)),
          "http://" + local_address(plan.gateway_http_port(gateway))};
}

Result<> up(const Flags& flags) {
  const StopSignal stop;
  const Result<Plan> plan = plan_for(flags);
  TRY(plan);
  const auto cancelled = [&] { return stop.was_signalled(); };
  LocalCluster cluster(flags.dir, *plan, {flags.detach, cancelled});
  TRY(flags.restore.empty() ? cluster.up() : up_from_backup(cluster, flags.restore, cancelled));
  print(fmt::format("ready: {} broker(s), with ZooKeeper at {} and data in {}",
                    cluster.brokers().size(), plan->zookeeper(), printable(flags.dir)));
  if (const auto page = page_of(cluster.plan(), cluster.brokers().front().id))
    print("the live page: " + *page);
  for (const Member member : cluster.gateways()) {
    const GatewayUrls urls = urls_of(cluster.plan(), member.id);
    print(fmt::format("{}: {} and {}", member.name(), urls.mqtt, urls.websocket));
  }
  if (plan->port_base) notice("for clients: export TANIST_ZOOKEEPER=" + plan->zookeeper());
  if (plan->secure) notice("for clients: export TANIST_KEY_FILE=" + cluster.client_key_file());
  if (flags.detach) return {};

  notice("press Ctrl-C to stop the cluster");
  while (!stop.wait_until(steady_now() + 200ms)) {
    bool is_down = true;  // By another command.
    for (const Member member : cluster.everyone()) {
      is_down = !cluster.is_running(member) && !cluster.process(member) && is_down;
    }
    if (!fs::exists(plan_file(cluster.dir()))) {
      TRY(cluster.down());
      return fail(Errc::io, "{} was removed, so the cluster has been stopped",
                  printable(plan_file(flags.dir).string()));
    }
    if (is_down) return {};
  }
  return cluster.down();
}

Result<> down(const Flags& flags) {
  if (std::optional<LocalCluster> orphans = orphans_in(flags.dir)) return orphans->down();
  const Result<Plan> plan = load_plan(flags.dir);
  TRY(plan);
  return LocalCluster(flags.dir, *plan, {}).down();
}

Result<> add_broker(const Flags& flags) {
  const StopSignal stop;
  TRY(check_no_orphans(flags.dir));
  const Result<Plan> plan = load_plan(flags.dir);
  TRY(plan);
  LocalCluster cluster(flags.dir, *plan, {true, [&] { return stop.was_signalled(); }});
  const Result<int> id = cluster.add(flags.learner);
  if (!id && id.error().code == Errc::closed) return Error{Errc::refused, id.error().message};
  TRY(id);
  print(std::to_string(*id));
  return {};
}

Result<> status(const Flags& flags, LocalCluster& cluster) {
  const auto pid_of = [&](Member member) {
    const std::optional<Process> process = cluster.process(member);
    return process ? Json(process->pid()) : Json();
  };
  const auto describe = [&](Member member, const std::string& address) {
    if (flags.json) return;
    const bool running = cluster.is_running(member);
    const char* if_running = running && cluster.process(member)->is_paused() ? "paused" : "running";
    print(fmt::format("{:<12} {:<8} {:<12} {}", member.name(), running ? if_running : "stopped",
                      running ? "pid " + pid_of(member).dump() : "", address));
  };

  const Plan& plan = cluster.plan();
  Json json{{"zookeeper", plan.zookeeper()},
            {"zookeeper_pids", Json::array()},
            {"brokers", Json::array()},
            {"key_file", plan.secure ? Json(cluster.client_key_file()) : Json()}};
  for (const Member member : cluster.zookeepers()) {
    describe(member, local_address(plan.zookeeper_port(member.id)));
    if (cluster.is_running(member)) json["zookeeper_pids"].push_back(pid_of(member));
  }
  for (const Member member : cluster.brokers()) {
    const std::optional<std::string> page = page_of(plan, member.id);
    describe(member, plan.endpoint(member.id) + (page ? "  " + *page : ""));
    json["brokers"].push_back({{"id", member.id},
                               {"pid", pid_of(member)},
                               {"running", cluster.is_running(member)},
                               {"data_dir", cluster.folder(member).string()},
                               {"endpoint", plan.endpoint(member.id)},
                               {"http", page ? Json(*page) : Json()}});
  }
  for (const Member member : cluster.gateways()) {
    const auto [mqtt, websocket, http] = urls_of(plan, member.id);
    describe(member, fmt::format("{}  {}  {}", mqtt, websocket, http));
    json["gateways"].push_back({{"id", member.id},
                                {"pid", pid_of(member)},
                                {"running", cluster.is_running(member)},
                                {"mqtt", mqtt},
                                {"websocket", websocket},
                                {"http", http}});
  }
  if (flags.json) print(json.dump(-1, ' ', false, Json::error_handler_t::replace));
  return {};
}

Result<Members> resolve(const std::string& target, const LocalCluster& cluster,
                        bool leader_allowed) {
  if (target == "zookeeper") return cluster.zookeepers();
  if (target == "leader" && leader_allowed) {
    const Result<int> leader = cluster.leader();
    TRY(leader);
    return Members{broker(*leader)};
  }
  for (const Member member : cluster.everyone()) {
    if (member.name() == target || member.name() == "broker-" + target) return Members{member};
  }
  for (const int id : cluster.plan().removed) {
    if (broker(id).name() == target || std::to_string(id) == target)
      return fail(Errc::refused, "broker {} was removed, and an id is never used again", id);
  }
  return fail(Errc::invalid, "{} is not a broker's id ({}), {}{}'zookeeper' or 'zookeeper-N'",
              quote(target), fmt::join(cluster.plan().broker_ids(), ","),
              leader_allowed ? "'leader', " : "", cluster.plan().mqtt ? "'gateway-ID', " : "");
}

class Subcommands {
 public:
  Subcommands(Program& program, Flags& flags) : program_(program), flags_(flags) {}

  Command add(const std::string& name, const std::string& about, const std::string& example,
              std::function<Result<>()> action) {
    Command command = program_.subcommand(name, about, "tanist-cluster " + example);
    command.on_run([action = std::move(action)] {
      const Result<> outcome = action();
      return outcome || outcome.error().code == Errc::closed ? Exit::done : report(outcome.error());
    });
    return command;
  }

  void add_dir(Command& command) {
    command.text("--dir", "DIR", "The cluster's folder", flags_.dir);
  }

  Command add_for_cluster(const std::string& name, const std::string& about,
                          const std::string& example,
                          std::function<Result<>(LocalCluster&)> action) {
    Command command =
        add(name, about, example, [&flags = flags_, action = std::move(action)]() -> Result<> {
          TRY(check_no_orphans(flags.dir));
          const Result<Plan> plan = load_plan(flags.dir);
          TRY(plan);
          LocalCluster cluster(flags.dir, *plan, {.detached = true});
          return action(cluster);
        });
    add_dir(command);
    return command;
  }

  /// A fault may strike "the leader", and so it says whom it struck.
  void add_for_target(const std::string& name, const std::string& about, bool is_fault,
                      std::function<Result<>(LocalCluster&, const Members&)> action) {
    const auto run = [&flags = flags_, is_fault,
                      action = std::move(action)](LocalCluster& cluster) -> Result<> {
      const Result<Members> members = resolve(flags.target, cluster, is_fault);
      TRY(members);
      TRY(action(cluster, *members));
      if (is_fault && members->front().kind == Member::Kind::broker)
        print(std::to_string(members->front().id));
      return {};
    };
    add_for_cluster(name, about, name + (is_fault ? " leader" : " 2"), run)
        .text(
            "TARGET", "",
            fmt::format("A broker's id, {}'gateway-ID', 'zookeeper', or one node as 'zookeeper-N'",
                        is_fault ? "'leader', " : ""),
            flags_.target)
        .required();
  }

 private:
  Program& program_;
  Flags& flags_;
};

void declare(Program& program, Flags& flags) {
  Subcommands commands(program, flags);
  Command start =
      commands.add("up", "Start ZooKeeper and the brokers, or resume an existing cluster",
                   "up --detach -- --leader-timeout 500ms", [&] { return up(flags); });
  commands.add_dir(start);
  start.value("--brokers", "N", "1, 3 or 5 (default 3)", into(flags.brokers, parse_cluster_size));
  start.value("--zookeepers", "N", "1, 3 or 5 (default 1)",
              into(flags.zookeepers, parse_cluster_size));
  start.number("--port-base", "Use only ports N to N+99; ZooKeeper gets N", flags.port_base, 1,
               UINT16_MAX + 1 - ports_per_cluster);
  start.toggle("--secure", "Make keys in DIR/keys, and use them from now on", flags.secure);
  start.toggle("--mqtt", "Run an MQTT gateway beside each broker, from now on", flags.mqtt);
  start.text("--restore", "BACKUP", "Found a new cluster from what 'tanist backup' wrote",
             flags.restore);
  start.toggle("--detach", "Return once it is ready, and leave it running", flags.detach);
  start.list("TANISTD_FLAGS", "After --, flags for every broker", flags.broker_flags);

  Command stop = commands.add("down", "Stop every process; the data stays", "down",
                              [&] { return down(flags); });
  commands.add_dir(stop);
  commands
      .add_for_cluster("status", "List the processes", "status --json",
                       [&](LocalCluster& cluster) { return status(flags, cluster); })
      .toggle("--json", "Print one JSON object", flags.json);
  commands.add_for_target("kill", "Send SIGKILL, and wait for the exit", true, &LocalCluster::kill);
  commands.add_for_target("pause", "Freeze with SIGSTOP", true, &LocalCluster::pause);
  commands.add_for_target("start", "Start what was killed", false, &LocalCluster::start);
  commands.add_for_target("resume", "Thaw what was paused", false, &LocalCluster::resume);

  Command grow =
      commands.add("add", "Start a broker with the next unused id, add it, and print the id",
                   "add --learner", [&] { return add_broker(flags); });
  commands.add_dir(grow);
  grow.toggle("--learner", "Leave it a learner, which has no vote", flags.learner);
  commands
      .add_for_cluster("remove", "Remove a broker for good, and stop it; its folder stays",
                       "remove 1", [&](LocalCluster& cluster) { return cluster.remove(flags.id); })
      .number("ID", "The broker's id", flags.id, 1, highest_broker_id)
      .required();

  Command story = commands.add("demo", "Watch a takeover and failovers, on a temporary cluster",
                               "demo", [&] { return run_demo(flags.demo, StopSignal()); });
  story.text("--dir", "DIR", "Where to make the temporary folder (default: the system's)",
             flags.demo.parent);
  story.number("--rounds", "How often to kill, and to freeze, the leader (default 3)",
               flags.demo.rounds, 1, 100);
}

}  // namespace
}  // namespace tanist::deploy

int main(int argc, char** argv) {
  tanist::Program program("tanist-cluster",
                          "Run a real Tanist cluster on this machine, and break it.",
                          "tanist-cluster up --detach && tanist-cluster kill leader");
  tanist::deploy::Flags flags;
  tanist::deploy::declare(program, flags);
  return program.run(argc, argv);
}
