#include "deploy/cluster/local_cluster.hpp"

#include <algorithm>
#include <csignal>

#include "coordination/base/key_file.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "coordination/base/user_file.hpp"
#include "deploy/cluster/ports.hpp"
#include "deploy/cluster/zookeeper_server.hpp"

namespace tanist::deploy {
namespace {

constexpr Duration start_timeout = 2min;
constexpr Duration stop_timeout = 10s;

constexpr auto first_permissions = R"(// The brokers read this file again as soon as it changes.
// For another client: tanist keygen NAME --cluster cluster.pub
{{
  "clients": [
    {{
      "name": "client",
      "key": "{}",
      "publish": [{{"topics": "#", "max_strength": {}}}],
      "subscribe": ["#"],
      "hold": ["#"],
      "work": ["#"],
      "administer": ["#"]
    }}
  ]
}}
)";

std::string last_line(const fs::path& file) {
  std::vector<std::string> lines = split(read_file(file), '\n');
  std::erase(lines, "");
  return lines.empty() ? "it left no message" : lines.back();
}

/// A member that was started by hand is not ours to wait for.
bool are_ready(Client& client, const std::vector<int>& ids) {
  try {
    return std::ranges::all_of(client.status().brokers, [&](const BrokerStatus& broker) {
      return broker.role == BrokerRole::leader || broker.role == BrokerRole::follower ||
             (broker.role == BrokerRole::learner && broker.caught_up) ||
             std::ranges::count(ids, static_cast<int>(broker.id)) == 0;
    });
  } catch (const Exception&) {
    return false;
  }
}

}  // namespace

LocalCluster::LocalCluster(const fs::path& dir, Plan plan, Options options)
    : dir_(fs::absolute(dir).lexically_normal()),
      plan_(std::move(plan)),
      options_(std::move(options)) {}

Members LocalCluster::brokers() const {
  Members members;
  for (const int id : plan_.broker_ids()) members.push_back(broker(id));
  return members;
}

Members LocalCluster::zookeepers() const {
  Members members;
  for (int id = 1; id <= plan_.zookeepers; ++id) members.push_back({Member::Kind::zookeeper, id});
  return members;
}

Members LocalCluster::running_brokers() const {
  Members found;
  for (const auto& [pid, command] : Process::commands()) {
    const auto flag = std::ranges::find(command, "--id");
    if (std::distance(flag, command.end()) < 2) continue;
    const auto id = parse_count(*std::next(flag));
    if (!id || *id > highest_broker_id) continue;
    const Member member = broker(static_cast<int>(*id));
    const std::vector<std::string> own = identifying_arguments(member);
    if (std::search(command.begin(), command.end(), own.begin(), own.end()) != command.end())
      found.push_back(member);
  }
  return found;
}

bool LocalCluster::has_left(Member member) const {
  return !is_running(member) && fs::exists(folder(member)) &&
         last_line(log_file(member)).find("was removed from the cluster") != std::string::npos;
}

Members LocalCluster::everyone() const {
  Members all = zookeepers();
  std::ranges::copy(brokers(), std::back_inserter(all));
  std::ranges::copy(gateways(), std::back_inserter(all));
  return all;
}

std::vector<std::string> LocalCluster::identifying_arguments(Member member) const {
  if (member.kind == Member::Kind::zookeeper) return {"-Dtanist.folder=" + folder(member).string()};
  if (member.kind == Member::Kind::gateway) return {"mqtt", "--name", gateway_label(member)};
  return {"--data-dir", folder(member), "--listen"};
}

std::optional<Process> LocalCluster::process(Member member) const {
  std::optional<Process> saved = Process::load(pid_file(member));
  return saved ? saved : Process::find(identifying_arguments(member));
}

bool LocalCluster::is_any_running() const {
  return std::ranges::any_of(everyone(), [this](Member member) { return is_running(member); }) ||
         !running_brokers().empty();
}

bool LocalCluster::is_running(Member member) const {
  std::optional<Process> found = process(member);
  return found && found->is_running();
}

Result<> LocalCluster::up() {
  Members stopped = everyone();
  std::erase_if(stopped, [this](Member member) { return is_running(member); });
  TRY(check_startable(stopped));
  fs::create_directories(dir_);
  const Result<Plan> earlier = load_plan(dir_);
  TRY(save_plan(dir_, plan_));

  const auto bring_up = [this]() -> Result<> {
    if (plan_.secure) TRY(make_keys());
    std::ignore = resume(everyone());  // It fails only if none is running.
    TRY(start(zookeepers()));
    for (;;) {  // One that was removed behind our back ends by itself, and is then left out.
      TRY(retire_removed());
      Result<> ready = start(brokers());
      if (ready) ready = await_ready();
      if (std::ranges::none_of(brokers(), [this](Member one) { return has_left(one); }))
        return ready ? start_gateways(gateways()) : ready;
    }
  };
  Result<> outcome = bring_up();
  if (outcome) return outcome;

  // Settings that do not work must not stick.
  std::ignore = stop(stopped);
  if (earlier) TRY(save_plan(dir_, *earlier));
  if (!earlier) fs::remove(plan_file(dir_));
  return outcome;
}

Result<> LocalCluster::make_keys() const {
  if (fs::exists(keys())) return {};
  // Made aside, so that an interruption leaves no half of them.
  const fs::path fresh = dir_ / "keys.new";
  fs::remove_all(fresh);
  fs::create_directory(fresh);
  const Result<PublicKey> cluster = create_key_files(fresh / "cluster", std::nullopt);
  TRY(cluster);
  const Result<PublicKey> client = create_key_files(fresh / "client", *cluster);
  TRY(client);
  TRY(create_user_file(fresh / "permissions.json",
                       fmt::format(first_permissions, client->text(), INT32_MAX),
                       Privacy::guarded));
  fs::rename(fresh, keys());
  return {};
}

Client LocalCluster::connect(ClientOptions options) const {
  if (!options.key_file) options.key_file = client_key_file();
  return Client(plan_.zookeeper(), std::move(options));
}

Result<> LocalCluster::down() {
  Members all = running_brokers();  // Another command may have added one since the plan was read.
  std::ranges::copy_if(brokers(), std::back_inserter(all), [running = all](Member member) {
    return std::ranges::count(running, member.id, &Member::id) == 0;
  });
  Members beside;
  for (const Member member : all) beside.push_back(gateway(member.id));
  TRY(stop(beside));
  TRY(stop(all));
  return stop(zookeepers());
}

Result<> LocalCluster::stop(const Members& members) {
  std::vector<Process> stopping;
  for (const Member member : members) {
    if (std::optional<Process> found = process(member)) {
      // ZooKeeper syncs every write, and takes a second or more to leave politely.
      found->signal(member.kind == Member::Kind::zookeeper ? SIGKILL : SIGTERM);
      found->signal(SIGCONT);
      stopping.push_back(*found);
    }
  }
  for (Process& each : stopping) {
    if (!wait_until([&] { return !each.is_running(); }, stop_timeout)) TRY(each.kill());
  }
  for (const Member member : members) fs::remove(pid_file(member));
  return {};
}

std::vector<int> LocalCluster::ports(Member member) const {
  const int id = member.id;
  if (member.kind == Member::Kind::broker) {
    if (!plan_.http(id)) return {plan_.broker_port(id)};
    return {plan_.broker_port(id), plan_.http_port(id)};
  }
  if (member.kind == Member::Kind::gateway)
    return {plan_.mqtt_port(id), plan_.websocket_port(id), plan_.gateway_http_port(id)};
  if (plan_.zookeepers == 1) return {plan_.zookeeper_port(id)};
  return {plan_.zookeeper_port(id), plan_.quorum_port(id), plan_.election_port(id)};
}

Result<> LocalCluster::check_startable(const Members& members) const {
  for (const Member member : members) {
    if (member.kind == Member::Kind::zookeeper) TRY(zookeeper_command());
    for (const int port : ports(member)) {
      if (const auto held = hold_port(port); !held) {
        return fail(Errc::refused, "cannot start {}: {}; 'up --port-base N' uses other ports",
                    member.name(), held.error().message);
      }
    }
  }
  return {};
}

/// A founder gets only flags that Tanist 0.1 has too, so that it can be rolled back.
std::vector<std::string> LocalCluster::broker_command(Member member) const {
  const int id = member.id;
  std::vector<std::string> command{
      options_.tanistd ? options_.tanistd(id) : sibling_program("tanistd"), "--id",
      std::to_string(id)};
  const auto append = [&](const std::vector<std::string>& words) {
    command.insert(command.end(), words.begin(), words.end());
  };
  if (plan_.added.contains(id)) {
    append({"--join"});
  } else {
    append({"--voters", plan_.voters()});
  }
  append({"--zookeeper", plan_.zookeeper(), "--data-dir", folder(member), "--listen",
          plan_.endpoint(id)});
  if (plan_.secure)
    append({"--key-file", cluster_key_file(), "--permissions", keys() / "permissions.json"});
  if (const auto http = plan_.http(id)) append({"--http", *http});
  append(plan_.broker_flags);
  return command;
}

Result<> LocalCluster::launch(Member member) {
  Launch launch{
      .output = log_file(member), .errors = log_file(member), .detached = options_.detached};
  if (member.kind == Member::Kind::zookeeper) {
    const auto command = zookeeper_command();
    TRY(command);
    TRY(configure_zookeeper(plan_, member.id, folder(member)));
    launch.command = *command;
    launch.command.insert(launch.command.begin() + 1, identifying_arguments(member).front());
    launch.directory = folder(member);
  } else {
    launch.command =
        member.kind == Member::Kind::broker ? broker_command(member) : gateway_command(member);
  }
  auto launched = Process::launch(launch);
  TRY(launched);
  Result<> saved = launched->save(pid_file(member));
  if (!saved) TRY(launched->kill());
  return saved;
}

Result<> LocalCluster::start(const Members& members) {
  Members stopped = members;
  std::erase_if(stopped, [this](Member member) { return is_running(member); });
  TRY(check_startable(stopped));
  for (const Member member : stopped) TRY(launch(member));

  const auto answering = std::ranges::count_if(zookeepers(), [this](Member member) {
    return is_running(member) && !process(member)->is_paused();
  });
  for (const Member member : stopped) {
    const int port = ports(member).front();
    const bool can_serve =
        member.kind == Member::Kind::zookeeper && 2 * answering > plan_.zookeepers;
    TRY(await(stopped, member.name() + " to listen",
              [&] { return can_serve ? zookeeper_serves(port) : bool(connect_to(port)); }));
  }
  return {};
}

Result<> LocalCluster::await_ready() const {
  Client client = connect({.timeout = 200ms, .key_file = cluster_key_file()});
  return await(brokers(), "a leader, and for every broker to catch up",
               [&] { return are_ready(client, plan_.broker_ids()); });
}

Result<> LocalCluster::await(const Members& needed, const std::string& what,
                             const std::function<bool()>& condition) const {
  Result<> outcome = fail(Errc::unreachable, "waited {} for {}; the logs are in {}",
                          format_duration(start_timeout), what, dir_.string());
  wait_until(
      [&] {
        const auto ended =
            std::ranges::find_if_not(needed, [this](Member m) { return is_running(m); });
        if (ended != needed.end()) {
          const std::string said = last_line(log_file(*ended));
          outcome = fail(said.ends_with("(see --help)") ? Errc::invalid : Errc::refused,
                         "{} ended: {}", ended->name(), said);
        } else if (options_.cancelled && options_.cancelled()) {
          outcome = fail(Errc::closed, "interrupted");
        } else if (condition()) {
          outcome = {};
        }
        return outcome || outcome.error().code != Errc::unreachable;
      },
      start_timeout);
  return outcome;
}

Result<int> LocalCluster::leader() const {
  try {
    return static_cast<int>(connect({.key_file = cluster_key_file()}).status().leader);
  } catch (const Exception& error) {
    return Error{Errc::unreachable, error.what()};
  }
}

Result<> LocalCluster::for_running(const Members& members,
                                   const std::function<Result<>(Process&)>& action) const {
  bool found_one = false;
  for (const Member member : members) {
    std::optional<Process> found = process(member);
    if (!found || !found->is_running()) continue;
    found_one = true;
    TRY(action(*found));
  }
  if (found_one) return {};
  return fail(Errc::refused, "{} is not running", members.front().name());
}

Result<> LocalCluster::kill(const Members& members) const {
  return for_running(members, &Process::kill);
}

Result<> LocalCluster::pause(const Members& members) const {
  return for_running(members, &Process::pause);
}

Result<> LocalCluster::resume(const Members& members) const {
  return for_running(members, [](Process& process) {
    process.signal(SIGCONT);
    return Result<>();
  });
}

}  // namespace tanist::deploy
