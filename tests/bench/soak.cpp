// What a cluster costs when idle, and whether it stays the same through a long flood.
#include <unistd.h>

#include <atomic>
#include <thread>

#include <tanist/tanist.hpp>

#include "coordination/base/command_line.hpp"
#include "coordination/base/stop_signal.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/process_status.hpp"

namespace tanist::deploy {
namespace {

constexpr int reports = 10;

double cpu_seconds(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &used) != 0)
    throw std::runtime_error("a broker has stopped");
  return double(used.tv_sec) + double(used.tv_nsec) / 1e9;
}

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

/// One publisher of 100-byte messages and one subscriber, each with a client in this process.
class Soak {
 public:
  Soak(LocalCluster& cluster, const StopSignal& stop)
      : stop_(stop),
        sender_(cluster.plan().zookeeper()),
        receiver_(cluster.plan().zookeeper()),
        publisher_(sender_.publisher("t")),
        subscription_(receiver_.subscribe("t", {}, [this](const Message&) { ++received_; })) {
    for (const Member broker : cluster.brokers())
      processes_.emplace_back(broker.name(), cluster.process(broker)->pid());
    processes_.emplace_back("clients", ::getpid());
  }

  void idle(Duration time) const {
    std::vector<double> before;
    for (const auto& [name, process] : processes_) before.push_back(cpu_seconds(process));
    stop_.wait_until(steady_now() + time);
    fmt::print("idle, in percent of a core:");
    for (auto used = before.begin(); const auto& [name, process] : processes_)
      fmt::print(" {} {:.1f}", name, 100 * (cpu_seconds(process) - *used++) / seconds(time));
    fmt::print("\n");
  }

  Result<> flood(Duration time) {
    const std::uint64_t epoch = sender_.status().epoch;
    for (int report = 0; report < reports && !stop_.is_raised(); ++report) send(time / reports);
    publisher_.flush();
    wait_until([this] { return received_ == sent_; }, 30s);
    const std::uint64_t elections = sender_.status().epoch - epoch;
    fmt::print("{} sent, {} received, {} elections\n", sent_, received_.load(), elections);
    if (received_ != sent_) return fail(Errc::refused, "not every message was received");
    if (elections > 0) return fail(Errc::refused, "the leader was replaced for no reason");
    // The history has filled up by half time.
    if (!totals_.empty() && totals_.back() > 1.2 * totals_[totals_.size() / 2])
      return fail(Errc::refused, "memory grew by more than a fifth in the second half");
    return {};
  }

 private:
  void send(Duration time) {
    const std::string payload(100, 'x');
    const std::uint64_t before = received_;
    for (const Instant end = steady_now() + time; steady_now() < end && !stop_.is_raised();) {
      for (int made = 0; made < 1000; ++made, ++sent_) publisher_.publish_async(payload);
    }
    fmt::print("{:.2f} million messages/s; resident MB:",
               double(received_ - before) / 1e6 / seconds(time));
    double& total = totals_.emplace_back();
    for (const auto& [name, process] : processes_) {
      const double resident = status_megabytes(process, "VmRSS:");
      fmt::print(" {} {:.0f}", name, resident);
      total += resident;
    }
    fmt::print("\n");
    std::fflush(stdout);
  }

  const StopSignal& stop_;
  std::vector<std::pair<std::string, pid_t>> processes_;
  std::vector<double> totals_;  // Of resident memory, at each report.
  std::uint64_t sent_ = 0;
  alignas(128) std::atomic<std::uint64_t> received_ = 0;
  alignas(128) Client sender_;
  Client receiver_;
  Publisher publisher_;
  Subscription subscription_;
};

Result<> soak(Duration time) {
  const StopSignal stop;
  Sandbox sandbox({});
  TRY(sandbox.cluster().up());
  Soak soak(sandbox.cluster(), stop);
  soak.idle(10s);
  return soak.flood(time);
}

}  // namespace
}  // namespace tanist::deploy

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-soak", "Measure an idle cluster, and then one under a long flood.",
                  "tanist-soak --for 1m");
  Duration time = 10min;
  program.duration("--for", "How long to flood", time, 1s, 24h);
  program.on_run([&] {
    const Result<> steady = deploy::soak(time);
    return steady ? Exit::done : report(steady.error());
  });
  return program.run(argc, argv);
}
