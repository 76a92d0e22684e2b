// Runs of works on one system. A process for each run means that none inherits another's heap or
// threads, and that a profiler sees only the one. Several are for servers that are slow to start.
#include <linux/magic.h>
#include <sys/vfs.h>

#include <csignal>

#include <nlohmann/json.hpp>

#include "coordination/base/command_line.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "tests/bench/peers/waiting.hpp"
#include "tests/bench/peers/works.hpp"

namespace tanist::bench {
namespace {

template <class T>
using Named = std::map<std::string, T>;

BrokerFactory packed(StartBroker start) { return std::bind_front(start_packed, start); }

const Named<BrokerFactory> brokers{{"tanist", start_tanist},
                                   {"tanist-keys", start_tanist_with_keys},
                                   {"tanist-relay", start_tanist_relayed},
                                   {"bare", start_bare_loop},
                                   {"bare-keys", start_bare_loop_with_curve},
                                   {"nats", start_core_nats},
                                   {"jetstream", start_jetstream},
                                   {"redis", start_redis},
                                   {"rabbitmq", start_rabbitmq},
                                   {"nats-packed", packed(start_core_nats)},
                                   {"jetstream-packed", packed(start_jetstream)},
                                   {"redis-packed", packed(start_redis)}};

const Named<OpenRing> rings{
    {"tanist", open_tanist_ring}, {"iceoryx", open_iceoryx}, {"floor", open_floor}};

const Named<Load> floods{{"100b", {}},
                         {"1kib", {.message_bytes = 1_KiB}},
                         {"1mib", {.message_bytes = 1_MiB}},
                         {"fanout", {.subscribers = 10}},
                         {"topics", {.topics = 1000}}};

std::optional<Outcome> measure(const std::string& work, const std::string& system,
                               Duration sending) {
  if (const auto broker = brokers.find(system); broker != brokers.end()) {
    const BrokerFactory& start = broker->second;
    if (floods.contains(work)) return measure_throughput(start, floods.at(work), sending);
    if (work == "latency") return measure_latency(start, 1ms, sending);
    // For longer, or the p99 would rest on two messages.
    if (work == "latency-100") return measure_latency(start, 10ms, 2 * sending);
    if (work == "kill") return measure_failover(start, SIGKILL);
    if (work == "freeze") return measure_failover(start, SIGSTOP);
  }
  if (const auto ring = rings.find(system); ring != rings.end()) {
    if (work == "ring-latency") return measure_ring_latency(ring->second, sending);
    if (work == "ring-1") return measure_ring_flood(ring->second, 1, sending);
    if (work == "ring-8") return measure_ring_flood(ring->second, 8, sending);
  }
  return std::nullopt;
}

void warn_if_syncing_is_free() {
  struct statfs folder {};
  if (::statfs(deploy::fs::temp_directory_path().c_str(), &folder) == 0 &&
      folder.f_type == TMPFS_MAGIC)
    notice("the temporary folder is in memory, which flatters Tanist; set TMPDIR to a disk");
}

Exit run_one(const std::string& work, const std::string& system, Duration sending) {
  const std::optional<Outcome> outcome = measure(work, system, sending);
  if (!outcome) {
    return report(fail(Errc::invalid, "there is no work {} for {}; see tests/bench/compare --help",
                       quote(work), quote(system)));
  }
  const nlohmann::json line{{"version", outcome->version},     {"sent", outcome->sent},
                            {"received", outcome->received},   {"repeated", outcome->repeated},
                            {"reordered", outcome->reordered}, {"figures", outcome->figures}};
  fmt::print("{}\n", line.dump());
  return Exit::done;
}

Exit run(const std::string& works, const std::string& system, Duration sending) {
  stop_signal();
  warn_if_syncing_is_free();
  for (const std::string& work : split(works, ',')) {
    if (const Exit exit = run_one(work, system, sending); exit != Exit::done) return exit;
  }
  return Exit::done;
}

}  // namespace
}  // namespace tanist::bench

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-measure", "Make runs of tests/bench/compare, and print JSON for each.",
                  "tanist-measure 100b tanist --for 5s");
  std::string work;
  std::string system;
  Duration sending = 2s;
  program.text("work", "WORK[,..]", "As tests/bench/compare names it", work).required();
  program.text("system", "SYSTEM", "Likewise", system).required();
  program.duration("--for", "How long to send", sending, 10ms, 60s);
  program.on_run([&] { return bench::run(work, system, sending); });
  return program.run(argc, argv);
}
