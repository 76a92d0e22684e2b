// How soon a crowd of clients is back after a failover, and whether any loses its topic.
#include <algorithm>
#include <atomic>
#include <list>
#include <sstream>
#include <thread>

#include <tanist/tanist.hpp>

#include "coordination/base/command_line.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/peers/waiting.hpp"
#include "tests/bench/process_status.hpp"
#include "tests/bench/reporting.hpp"

namespace tanist::bench {
namespace {

/// More would need over 20,000 descriptors.
constexpr std::size_t clients_per_process = 500;

struct Settings {
  std::size_t clients = 500;
  std::size_t rounds = 5;
  bool secure = false;
  bool cold = false;
  std::string zookeeper;  // Set only in the processes that hold the clients.
  std::string key_file;
};

/// Owns a topic, and answers each message on `call` with one of its own.
class Member {
 public:
  Member(const Settings& settings, const std::string& topic, std::atomic<std::size_t>& answers,
         std::atomic<std::size_t>& lost)
      : client_(settings.zookeeper, {.timeout = std::chrono::minutes(2),
                                     .key_file = settings.key_file,
                                     .warm_connections = !settings.cold}),
        publisher_(client_.publisher(topic)),
        subscription_(client_.subscribe("call", {},
                                        [this, &answers](const Message&) {
                                          publisher_.publish_async(
                                              "here", [&answers](const Receipt&) { ++answers; });
                                        })),
        handovers_(client_.subscribe(
            topic,
            {.on_owner =
                 [&lost](const OwnerChange& change) { lost += change.owner.empty() ? 1U : 0U; }},
            [](const Message&) {})) {}

 private:
  Client client_;
  Publisher publisher_;
  Subscription subscription_;
  Subscription handovers_;
};

/// Prints a line when it is ready, and one for each call that all have answered: the time, and how
/// many have lost their topics so far.
void hold_clients(const Settings& settings) {
  std::atomic<std::size_t> answers = 0;
  std::atomic<std::size_t> lost = 0;
  std::list<Member> members;
  while (members.size() < settings.clients)
    members.emplace_back(settings, fmt::format("crowd/{}/{}", ::getpid(), members.size()), answers,
                         lost);
  say("ready");
  for (std::size_t calls = 1;; ++calls) {
    while (answers < calls * settings.clients) std::this_thread::sleep_for(2ms);
    const Instant answered = steady_now();
    std::this_thread::sleep_for(500ms);  // For the last news of handovers.
    say("{} {}", answered.time_since_epoch().count(), lost.exchange(0));
  }
}

void await_lines(const std::list<deploy::Child>& crowd, std::size_t count) {
  const auto has_them = [&](const deploy::Child& child) { return child.lines().size() >= count; };
  require(deploy::wait_until([&] { return std::ranges::all_of(crowd, has_them); },
                             std::chrono::minutes(2)),
          "the crowd does not answer");
}

void measure(const Settings& settings) {
  stop_signal();
  deploy::Sandbox sandbox({.secure = settings.secure});
  deploy::LocalCluster& cluster = sandbox.cluster();
  must(cluster.up());
  std::list<deploy::Child> crowd;
  for (std::size_t first = 0; first < settings.clients; first += clients_per_process) {
    std::vector<std::string> command{
        deploy::sibling_program("tanist-crowd"), "--clients",
        std::to_string(std::min(clients_per_process, settings.clients - first)), "--join",
        cluster.plan().zookeeper()};
    if (settings.secure) command.insert(command.end(), {"--key-file", cluster.client_key_file()});
    if (settings.cold) command.emplace_back("--cold");
    crowd.emplace_back(command, sandbox.dir());
    await_lines(crowd, 1);
  }

  Client client = cluster.connect({.timeout = std::chrono::minutes(2)});
  Publisher caller = client.publisher("call", {.lease = 30s});
  std::vector<double> seconds;
  std::size_t lost = 0;
  double megabytes = 0;
  for (std::size_t round = 0; round < settings.rounds; ++round) {
    // Until the clients have found the broker that has come back.
    std::this_thread::sleep_for(round == 0 || settings.cold ? 3s : 8s);
    const deploy::Member leader = deploy::broker(must(cluster.leader()));
    megabytes =
        std::max(megabytes, deploy::status_megabytes(cluster.process(leader)->pid(), "VmHWM:"));
    const Instant began = steady_now();
    must(cluster.kill({leader}));
    require(caller.publish("who is back?").status == Status::committed, "the call has failed");
    await_lines(crowd, round + 2);
    Instant back = began;
    for (const deploy::Child& child : crowd) {
      std::istringstream line(child.lines().at(round + 1));
      Duration::rep time = 0;
      std::size_t losses = 0;
      line >> time >> losses;
      back = std::max(back, Instant(Duration(time)));
      lost += losses;
    }
    seconds.push_back(std::chrono::duration<double>(back - began).count());
    must(cluster.up());
  }
  std::ranges::sort(seconds);
  say("{} clients: all have received and published again after {:.2f} s (worst {:.2f}); in {} "
      "failovers, {} lost their topics; a leader had {:.0f} MB",
      settings.clients, seconds[seconds.size() / 2], seconds.back(), settings.rounds, lost,
      megabytes);
}

}  // namespace
}  // namespace tanist::bench

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-crowd", "Measure how soon many clients are back after a failover.",
                  "tanist-crowd --clients 2000 --secure");
  bench::Settings settings;
  program.number("--clients", "How many (default 500)", settings.clients, 1, 9000);
  program.number("--rounds", "Report the median of so many (default 5)", settings.rounds, 1, 99);
  program.toggle("--secure", "On a cluster that has keys", settings.secure);
  program.toggle("--cold", "Without warm connections", settings.cold);
  program.text("--join", "ZOOKEEPER", "Only hold the clients, on that cluster", settings.zookeeper);
  program.text("--key-file", "FILE", "With --join, the clients' key", settings.key_file);
  program.on_run([&] {
    raise_descriptor_limit();
    settings.zookeeper.empty() ? bench::measure(settings) : bench::hold_clients(settings);
    return Exit::done;
  });
  return program.run(argc, argv);
}
