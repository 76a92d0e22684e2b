#include <malloc.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "broker/server/config_file.hpp"
#include "broker/server/daemon.hpp"
#include "broker/server/descriptor_budget.hpp"
#include "broker/server/offline.hpp"
#include "coordination/base/command_line.hpp"
#include "coordination/base/descriptor.hpp"
#include "coordination/base/key_file.hpp"
#include "coordination/base/text.hpp"

namespace tanist::server {
namespace {

constexpr std::int64_t highest_id = raw(wire::highest_broker_id);
constexpr std::uint16_t default_port_base = 7000;

Result<std::vector<BrokerId>> parse_voters(std::string_view text) {
  std::set<BrokerId> voters;
  for (const std::string& part : split(text, ',')) {
    const auto id = parse_count(part);
    if (!id || *id < 1 || *id > highest_id || !voters.insert(static_cast<BrokerId>(*id)).second) {
      return fail(Errc::invalid, "{} is not a list of different ids from 1 to {}, such as 1,2,3",
                  quote(text), highest_id);
    }
  }
  if (voters.size() % 2 == 0 || voters.size() > 5) {
    return fail(Errc::invalid, "a new cluster has 1, 3 or 5 voters, not {}", voters.size());
  }
  return std::vector(voters.begin(), voters.end());
}

void declare_flags(Command& command, Settings& settings) {
  replication::Config& replication = settings.node.replication;
  command.number("--id", "This broker's id", replication.self, 1, highest_id);
  command.value("--voters", "IDS", "The ids of the 1, 3 or 5 brokers that found the cluster",
                into(settings.voters, parse_voters));
  command.toggle("--join", "In place of --voters: wait for 'tanist brokers add'", settings.joins);
  command.value("-z,--zookeeper", "HOSTS", "HOST:PORT[,...][/chroot]",
                into(settings.zookeeper, zk::parse_location));
  command.text("--data-dir", "DIR", "Where this broker keeps its log", settings.data_dir);
  command.value("--listen", "ENDPOINT", "For clients and brokers (default tcp://127.0.0.1:7000+id)",
                into(settings.listen, parse_endpoint));
  command.value("--advertise", "ENDPOINT", "How others reach this broker (default: as --listen)",
                into(settings.advertise, parse_endpoint));
  command.duration("--leader-timeout", "Silence after which a leader is replaced",
                   replication.leader_timeout, 100ms, 1min);
  command.duration("--startup-timeout", "Give up if neither ZooKeeper nor a leader answers by then",
                   settings.startup_timeout, 100ms, 24h);

  topics::Limits& limits = settings.node.limits;
  command.duration("--session-timeout", "Silence after which a client's claims end",
                   limits.session_timeout, 1s, 24h);
  command.size("--max-message", "The largest payload", limits.max_message_bytes,
               wire::message_floor_bytes, wire::message_ceiling_bytes);
  command.size("--max-name", "The longest name of a new topic", limits.max_name_bytes, 1,
               max_name_bytes);
  const auto count = [&](const std::string& name, std::string_view help, std::size_t& target) {
    command.number(name, fmt::format("{} (default {})", help, target), target, 1, 20'000'000);
  };
  command.number("--max-batches", "The most batches that all topics keep (default: no limit)",
                 limits.max_batches, 1, INT64_MAX);
  count("--max-topics", "The most topics", limits.max_topics);
  count("--max-durables", "The most durable subscriptions", limits.max_durables);
  count("--max-sessions", "The most clients", limits.max_sessions);
  count("--max-claims", "The most publishers in one client", limits.max_claims);
  count("--max-total-claims", "The most publishers, repliers and durable subscribers in all",
        limits.max_total_claims);
  count("--max-subscriptions", "The most subscriptions in one client", limits.max_subscriptions);
}

Result<std::uint64_t> parse_microseconds(std::string_view text) {
  const Result<Duration> age = parse_duration(text);
  TRY(age);
  return static_cast<std::uint64_t>(age->count());
}

Command::Parser limit_into(std::optional<std::uint64_t>& limit,
                           Result<std::uint64_t> (*parse)(std::string_view)) {
  return [&limit, parse](const std::string& text) {
    limit = wire::Retention::unlimited;
    return text == "unlimited" ? Result<>() : into(limit, parse)(text);
  };
}

void declare_disk_flags(Command& command, Settings& settings) {
  command.size("--disk-budget",
               "For the data folder, besides messages in flight; half is for history",
               settings.node.log.budget.bytes, 16_MiB, 1ULL << 50U);
  command.size("--copy-rate", "How much old history it fetches from other brokers in a second",
               settings.node.replication.copy_bytes_per_second, 1_MiB, 1ULL << 40U);
  command.size("--min-free", "Messages are rejected while the disk has less room",
               settings.min_free_bytes, 0, 1ULL << 50U);
  wire::Retention& retention = settings.node.limits.retention;
  command.value("--keep-messages", "N|unlimited",
                "For topics that set no limit (default unlimited)",
                limit_into(retention.messages, parse_count));
  command.value("--keep-bytes", "SIZE", "For topics that set no limit (default 1GiB)",
                limit_into(retention.bytes, parse_size));
  command.value("--keep-for", "DURATION", "For topics that set no limit (default unlimited)",
                limit_into(retention.microseconds, parse_microseconds));
}

Result<HttpSettings> parse_http(std::string_view text) {
  if (text == "off") return HttpSettings{std::nullopt, false};
  const Result<Address> address = parse_address(text);
  if (!address) return fail(Errc::invalid, "{}, nor 'off'", address.error().message);
  return HttpSettings{*address, false};
}

void declare_monitoring_flags(Command& command, Settings& settings) {
  command.value("--http", "HOST:PORT|off",
                "For metrics and the live page (default 127.0.0.1, on the --listen port + 200)",
                into(settings.http, parse_http));
  command.value("--http-token-file", "FILE", "HTTP needs this token, except for its two probes",
                into(settings.http_token, monitoring::Token::read));
  command.value("--log-format", "text|json", "Of the lines on stderr (default text)",
                into(settings.log_format, monitoring::parse_log_format));
}

void declare_security_flags(Command& command, Settings& settings) {
  command.text("--key-file", "FILE", "The cluster's key, from 'tanist keygen'; turns encryption on",
               settings.key_file);
  command.text("--permissions", "FILE",
               "The clients' keys, and what each may do; read again as it changes",
               settings.permissions_file);
  command.toggle("--insecure", "Allow listening beyond loopback without keys", settings.insecure);
}

/// Only here may a look-up wait: nothing runs yet, and a signal ends the process at once.
Result<> resolve_bound(const Settings& settings, const std::string& flag, const Address& address,
                       Address& numeric) {
  const auto found = look_up(address.host, Families::ipv4_first);
  TRY(found);
  numeric = {found->front(), address.port};
  if (flag == "--http" && settings.http_token) return {};
  if (settings.credentials || settings.insecure || numeric.is_loopback()) return {};
  return fail(Errc::invalid,
              "{} {} is beyond loopback, and open to anyone who reaches it: give {}, or "
              "--insecure on a network that you trust",
              flag, address.text(), flag == "--http" ? "--http-token-file" : "--key-file");
}

Result<> load_key(Settings& settings) {
  const auto credentials = load_credentials(settings.key_file);
  TRY(credentials);
  settings.credentials = *credentials;
  if (!settings.credentials) {
    if (settings.permissions_file.empty()) return {};
    return fail(Errc::invalid, "--permissions needs --key-file, or no client would have a key");
  }
  settings.zookeeper.password = settings.credentials->zookeeper_password;
  settings.zookeeper.rotation = settings.credentials->rotation;
  if (settings.credentials->is_cluster_key()) return {};
  return fail(Errc::invalid, "{} is a client's key, and a broker needs the cluster's",
              settings.key_file);
}

Result<> complete(Settings& settings) {
  // Not by `Flag::required`, which would ask for them before a subcommand too.
  for (const auto& [flag, is_missing] :
       {std::pair{"--id", settings.id() == BrokerId{}},
        {"--voters or --join", settings.voters.empty() && !settings.joins},
        {"--zookeeper", settings.zookeeper.servers.empty()},
        {"--data-dir", settings.data_dir.empty()}}) {
    if (is_missing) return fail(Errc::invalid, "{} is required (see --help)", flag);
  }
  if (settings.joins) settings.voters.clear();
  if (!settings.joins && std::ranges::count(settings.voters, settings.id()) == 0) {
    return fail(Errc::invalid, "--id {} is not among the --voters; a new member needs --join",
                settings.id());
  }
  if (settings.listen.host.empty()) {
    settings.listen = {"127.0.0.1",
                       static_cast<std::uint16_t>(default_port_base + raw(settings.id()))};
  }
  if (settings.advertise.host.empty()) settings.advertise = settings.listen;
  if (settings.advertise.is_unspecified()) {
    return fail(Errc::invalid, "nobody can dial {}: give this machine's address as --advertise",
                settings.advertise.host);
  }
  TRY(load_key(settings));
  if (HttpSettings& http = settings.http; http.address)
    TRY(resolve_bound(settings, "--http", *http.address, http.numeric));
  return resolve_bound(settings, "--listen", settings.listen, settings.listen_numeric);
}

/// By default, memory for batches goes back to the system at once, only to be faulted in again.
void keep_spare_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  ::mallopt(M_MXFAST,
            0);  // Or all the small blocks that slices have freed are merged in one stall.
  ::mallopt(M_MMAP_THRESHOLD, 4_MiB);
  ::mallopt(M_TRIM_THRESHOLD, 16_MiB);
  // NOLINTEND(concurrency-mt-unsafe)
}

Exit run(Settings& settings) {
  if (const Result<> completed = complete(settings); !completed) return report(completed.error());
  raise_descriptor_limit();
  settings.inherited_descriptors = count_open_descriptors();
  keep_spare_memory();
  monitoring::start_logging(settings.log_format, settings.id());
  const Result<> outcome = run_broker(settings);
  const bool is_json = settings.log_format == monitoring::LogFormat::json;
  if (!outcome && is_json) spdlog::error("{}", outcome.error().message);
  const Exit exit = outcome ? Exit::done : exit_for(outcome.error());
  if (!monitoring::finish_logging())
    std::_Exit(static_cast<int>(exit));  // A normal one would flush.
  return outcome || is_json ? exit : report(outcome.error());
}

}  // namespace
}  // namespace tanist::server

int main(int argc, char** argv) {
  tanist::Program program(
      "tanistd", "One broker of a Tanist cluster.",
      "tanistd --id 1 --voters 1,2,3 --zookeeper 127.0.0.1:2181 --data-dir broker-1");
  tanist::server::Settings settings;
  tanist::server::add_config_flag(program);
  tanist::server::declare_flags(program, settings);
  tanist::server::declare_disk_flags(program, settings);
  tanist::server::declare_monitoring_flags(program, settings);
  tanist::server::declare_security_flags(program, settings);
  tanist::server::add_offline_commands(program);
  program.on_run([&] { return tanist::server::run(settings); });
  return program.run(argc, argv);
}
