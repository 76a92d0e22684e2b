// What very many topics cost an unrelated feed, while they are idle, listed, subscribed to, and
// carried through a failover.
#include <list>

#include "coordination/base/command_line.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/live_feed.hpp"
#include "tests/bench/reporting.hpp"
#include "tests/bench/sensors.hpp"

namespace tanist::bench {
namespace {

constexpr std::chrono::minutes long_enough{2};
constexpr std::size_t topics_per_client = 10'000;
constexpr Duration shortest_sample = 3s;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

class ManyTopics {
 public:
  ManyTopics(std::size_t count, std::size_t rounds)
      : count_(count),
        rounds_(rounds),
        sandbox_({.broker_flags = {"--max-topics", std::to_string(count + 1)}}) {
    must(cluster_.up());
  }

  void run(bool with_idle, bool with_failovers) {
    const Latency usual = with_idle ? beside("no other topic", [](std::size_t) {}) : Latency{};
    say("opening {} topics and sending a message to each takes {:.1f} s", count_,
        milliseconds_of([this] { open(); }) / 1000);
    std::this_thread::sleep_for(count_ * 200us);  // For ZooKeeper to get the claims' znodes.
    if (with_idle) measure_idle(usual);
    if (with_failovers) measure_failovers();
    for (Client& client : clients_) client.close();
  }

 private:
  Client connect() const { return cluster_.connect({.timeout = long_enough}); }

  void open() {
    for (std::size_t made = 0; made < count_; ++made) {
      if (made % topics_per_client == 0) clients_.push_back(connect());
      publishers_.push_back(clients_.back().publisher_async(
          fmt::format("plant/line-{}/sensor-{}/temp", made % 50, made), {.timeout = long_enough}));
    }
    send_to_all();
  }

  void send_to_all() {
    std::atomic<std::size_t> committed = 0;
    for (Publisher& publisher : publishers_) {
      publisher.publish_async("x", [&](const Receipt& receipt) {
        require(receipt.status == Status::committed, "a message was not committed");
        ++committed;
      });
    }
    await("every topic", [&] { return committed == count_; });
  }

  /// The medians of the rounds. Each sample lasts as long as the work, or 3 s if that is longer.
  Latency beside(const char* what, const std::function<void(std::size_t)>& work,
                 std::optional<Latency> usual = {}) {
    std::vector<double> p99;
    std::vector<double> worst;
    std::vector<double> took;
    for (std::size_t round = 0; round < rounds_; ++round) {
      const Latency latency = latency_during(connect(), [&] {
        const Instant end = steady_now() + shortest_sample;
        took.push_back(milliseconds_of([&] { work(round); }));
        std::this_thread::sleep_until(end);
      });
      p99.push_back(latency.p99);
      worst.push_back(latency.worst);
    }
    const Latency median{median_of(p99), median_of(worst)};
    say("beside {} ({:.1f} s): p99 {:.1f} ms, {:.1f} times the usual; worst {:.0f} ms", what,
        median_of(took) / 1000, median.p99, median.p99 / usual.value_or(median).p99, median.worst);
    return median;
  }

  void measure_idle(Latency usual) {
    beside(
        "idle topics", [](std::size_t) {}, usual);
    beside(
        "a wildcard subscriber that opens",
        [this](std::size_t) { std::ignore = connect().subscribe("plant/#"); }, usual);
    beside(
        "a wildcard durable that opens",
        [this](std::size_t round) {
          std::ignore =
              connect().subscribe("plant/#", {.durable = fmt::format("durable-{}", round)});
        },
        usual);
    beside(
        "a listing of the topics",
        [this](std::size_t) {
          require(connect().topics().size() > count_, "the listing is short");
        },
        usual);
  }

  void measure_failovers() {
    std::vector<double> stalls;
    std::vector<double> flows;
    for (std::size_t round = 0; round < rounds_; ++round) {
      const deploy::Member leader = deploy::broker(must(cluster_.leader()));
      stalls.push_back(latency_during(connect(), [&] {
                         std::this_thread::sleep_for(1500ms);  // For the feed's warm connections.
                         flows.push_back(milliseconds_of([&] {
                           must(cluster_.kill({leader}));
                           send_to_all();
                         }));
                       }).worst);
      must(cluster_.up());
    }
    say("a failover with {} claims: the feed stalls for {:.0f} ms, and every topic has had a new "
        "message after {:.2f} s",
        count_, median_of(stalls), median_of(flows) / 1000);
  }

  std::size_t count_;
  std::size_t rounds_;
  deploy::Sandbox sandbox_;
  deploy::LocalCluster& cluster_ = sandbox_.cluster();
  std::vector<Publisher> publishers_;
  std::list<Client> clients_;
};

}  // namespace
}  // namespace tanist::bench

int main(int argc, char** argv) {
  tanist::Program program("tanist-many-topics",
                          "Measure what very many topics cost an unrelated feed.",
                          "tanist-many-topics --topics 10000 --rounds 1");
  std::size_t topics = 100'000;
  program.number("--topics", "How many (default 100000)", topics, 1, 1'000'000);
  std::size_t rounds = 5;
  program.number("--rounds", "Report the median of so many (default 5)", rounds, 1, 99);
  bool skips_idle = false;
  program.toggle("--only-failovers", "Leave out the idle topics and their readers", skips_idle);
  bool skips_failovers = false;
  program.toggle("--no-failovers", "Leave out the failovers", skips_failovers);
  program.on_run([&] {
    tanist::bench::stop_signal();
    tanist::bench::ManyTopics(topics, rounds).run(!skips_idle, !skips_failovers);
    return tanist::Exit::done;
  });
  return program.run(argc, argv);
}
