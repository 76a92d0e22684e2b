// Real brokers and a real three-node ZooKeeper under random kills, freezes and wipes, while the
// members change, and publishers and subscribers keep records that are held against the promises.
#include "coordination/base/command_line.hpp"
#include "coordination/base/units.hpp"
#include "tests/chaos/administrator.hpp"

namespace tanist::deploy {
namespace {

class Chaos {
 public:
  // A topic's share of the budget holds the longest run of the feeds, so any gap in them is a loss.
  Chaos(std::uint64_t seed, bool secure, std::optional<fs::path> old_programs)
      : random_(seed),
        sandbox_({.zookeepers = 3,
                  .broker_flags = {"--disk-budget", "4GiB", "--max-batches", "10000000"},
                  .secure = secure},
                 {.tanistd = [this](int id) { return administrator_.program_of(id); }}),
        administrator_(context_, std::move(old_programs)) {}

  Result<> run(Duration duration) {
    TRY(cluster_.up());
    workloads_.push_back(make_exclusive_feed(context_, "feeds/a"));
    workloads_.push_back(make_exclusive_feed(context_, "feeds/b"));
    workloads_.push_back(make_gapless_feed(context_, "prices"));
    workloads_.push_back(make_durable_group(context_, "one", "prices"));
    workloads_.push_back(make_durable_group(context_, "all", "feeds/+"));
    for (const auto& workload : workloads_) TRY(workload->start());

    // It fills segments, so that checkpoints, compaction and catching up all happen.
    Client client = cluster_.connect({.timeout = std::chrono::minutes(2)});
    client.set_retention("ballast", {.bytes = 4_MiB});
    Publisher ballast = client.publisher("ballast");

    for (const Instant end = steady_now() + duration; !stop_.is_raised(); ++faults_) {
      if (steady_now() >= end && administrator_.has_done_everything()) break;
      TRY(start_level_two_work());
      for (int sent = 0; sent < 200; ++sent) ballast.publish_async(std::string(32_KiB, 'x'));
      TRY(workloads_[random_.below(workloads_.size())]->disturb());
      TRY(administrator_.begin_step());
      TRY(strike());
      TRY(cluster_.up());
      TRY(administrator_.finish_step());
      for (const auto& workload : workloads_) TRY(workload->await_progress());
    }
    ballast.close();
    return conclude();
  }

  void print_logs() const {
    for (const Member member : cluster_.brokers()) {
      const std::string log = read_file(cluster_.log_file(member));
      fmt::print("--- {}\n{}", member.name(),
                 log.substr(log.size() - std::min<std::size_t>(log.size(), 4000)));
    }
  }

 private:
  /// Not while Tanist 0.1 may lead, which has no groups, and serves a wildcard that is behind out
  /// of order.
  Result<> start_level_two_work() {
    if (!administrator_.is_upgraded() || std::exchange(has_level_two_work_, true)) return {};
    TRY(workloads_.emplace_back(make_work_group(context_))->start());
    TRY(workloads_.emplace_back(make_mqtt_gateways(context_))->start());
    return workloads_.emplace_back(make_wildcard_order(context_))->start();
  }

  Member any_of(Members members) {
    std::erase_if(members, [this](Member member) { return administrator_.is_leaving(member); });
    return members[random_.below(members.size())];
  }

  Result<> strike() {
    const Result<int> leader = cluster_.leader();
    const bool strikes_leader =
        leader && !administrator_.is_leaving(broker(*leader)) && random_.below(2) == 0;
    const Member victim = strikes_leader ? broker(*leader) : any_of(cluster_.brokers());
    const bool brokers_first = random_.below(2) == 0;
    if (brokers_first) TRY(strike_servers(victim));
    for (const auto& workload : workloads_) TRY(workload->strike_too(strikes_leader));
    if (!brokers_first) TRY(strike_servers(victim));
    context_.let_time_pass();
    return {};
  }

  Result<> strike_servers(Member victim) {
    const std::uint64_t kind = random_.below(11);
    if (kind == 0) {
      TRY(cluster_.kill({victim}));
      fs::remove_all(cluster_.folder(victim));  // All are caught up, so this is the only loss.
    } else if (kind == 1) {
      TRY(cluster_.kill(cluster_.everyone()));
    } else {
      // Up to three at once, which may well be a majority of either kind.
      for (std::uint64_t more = 1 + random_.below(3); more > 0; --more) {
        const Member member = more == 1 ? victim : any_of(cluster_.everyone());
        if (!cluster_.is_running(member)) continue;
        TRY(random_.below(2) == 0 ? cluster_.kill({member}) : cluster_.pause({member}));
        stop_.wait_until(steady_now() + random_.between(0ms, 100ms));
      }
    }
    return {};
  }

  Result<> conclude() {
    fmt::print("{} rounds of faults, up to epoch {}\n", faults_, cluster_.connect().status().epoch);
    fmt::print("{}\n", administrator_.summary());
    for (const auto& workload : workloads_) TRY(workload->stop_publishing());
    for (const auto& workload : workloads_) TRY(workload->audit());
    workloads_.clear();
    TRY(cluster_.await_ready());
    TRY(cluster_.down());
    for (const Member member : cluster_.brokers()) {
      Child verify({sibling_program("tanistd"), "verify", cluster_.folder(member)}, sandbox_.dir());
      if (verify.wait(patience) != 0) return fail(Errc::refused, "{}", verify.errors());
    }
    return {};
  }

  StopSignal stop_;
  Random random_;
  Sandbox sandbox_;
  LocalCluster& cluster_ = sandbox_.cluster();
  const Context context_{sandbox_, random_, stop_};
  Administrator administrator_;
  std::vector<std::unique_ptr<Workload>> workloads_;
  bool has_level_two_work_ = false;
  int faults_ = 0;
};

}  // namespace
}  // namespace tanist::deploy

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-chaos", "Strike a real cluster at random, and check the promises.",
                  "tanist-chaos --for 20m");
  Duration duration = 30s;
  std::uint64_t seed = 1;
  program.duration("--for", "How long to go on striking, at least", duration, 1s, 25min);
  program.number("--seed", "Chooses the faults (default 1)", seed, 0, INT64_MAX);
  bool secure = false;
  program.toggle("--secure", "On a cluster that has keys", secure);
  std::optional<std::string> old_programs;
  program.text("--upgrade-from", "DIR", "Begin with the tanistd in this folder, and upgrade first",
               old_programs);
  program.on_run([&] {
    deploy::Chaos chaos(seed, secure, old_programs);
    const Result<> outcome = chaos.run(duration);
    if (!outcome) chaos.print_logs();
    return outcome ? Exit::done : report(outcome.error());
  });
  return program.run(argc, argv);
}
