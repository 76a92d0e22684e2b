// How time and memory grow with the job: each measurement runs at full size and at a tenth of it.
#include <algorithm>
#include <array>
#include <atomic>
#include <list>

#include <tanist/tanist.hpp>

#include "coordination/base/command_line.hpp"
#include "coordination/base/units.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/process_status.hpp"

namespace tanist::deploy {
namespace {

constexpr std::chrono::minutes patience{2};

struct Figures {
  double seconds;
  double megabytes;  // The most that any broker has had resident.
};

/// A fresh cluster for one measurement.
class Rig {
 public:
  explicit Rig(bool secure)
      : sandbox_({.broker_flags = {"--keep-bytes", "8GB"}, .secure = secure}) {
    must(cluster_.up());
  }

  /// Opens a publisher and a subscription on each, and sends one message through each.
  Figures topics(int count) {
    Client client = connect();
    std::atomic<int> received = 0;
    std::vector<Publisher> publishers;
    std::vector<Subscription> subscriptions;
    const Instant began = steady_now();
    for (int made = 0; made < count; ++made) {
      const std::string topic = fmt::format("topic/{}", made);
      subscriptions.push_back(
          client.subscribe_async(topic, {}, [&](const Message&) { ++received; }));
      publishers.push_back(client.publisher_async(topic));
    }
    for (Subscription& subscription : subscriptions) subscription.wait_until_open();
    for (Publisher& publisher : publishers) publisher.publish_async("m");
    await([&] { return received == count; });
    const Figures figures = since(began);
    client.close();
    return figures;
  }

  /// From starting all three brokers, which were killed, until the oldest message is read.
  Figures restart(int megabytes) {
    flood(static_cast<std::size_t>(megabytes) * 1'000'000, 10'000);
    must(cluster_.await_ready());
    must(cluster_.kill(cluster_.brokers()));
    const Instant began = steady_now();
    must(cluster_.up());
    Client client = connect();
    if (client.subscribe("t", {.start = Oldest{}}).next(patience).value().offset() != 0) {
      throw std::runtime_error("the history is not whole");
    }
    return since(began);
  }

  /// A publisher sends 100-byte messages as fast as it can, while ten subscribers are frozen.
  Figures frozen_readers(int megabytes) {
    std::list<Child> readers;
    while (readers.size() < 10) add_frozen_reader(readers);
    const Instant began = steady_now();
    flood(static_cast<std::size_t>(megabytes) * 1'000'000, 100);
    return since(began);
  }

  /// As that, with 10 MB messages, and each subscriber freezes at another of them.
  Figures frozen_readers_of_large(int megabytes) {
    std::list<Child> readers;
    Client client = connect();
    Publisher publisher = client.publisher("t", {.timeout = patience});
    const std::string payload(std::size_t{10} * 1'000'000, 'x');
    const Instant began = steady_now();
    while (readers.size() < 10) {
      add_frozen_reader(readers);
      for (int sent = 0; sent < megabytes; sent += 100) publisher.publish_async(payload);
      publisher.flush();
    }
    return since(began);
  }

  double peak_megabytes() const {
    double peak = 0;
    for (const Member member : cluster_.brokers()) {
      if (cluster_.is_running(member))
        peak = std::max(peak, status_megabytes(cluster_.process(member)->pid(), "VmHWM:"));
    }
    return peak;
  }

 private:
  static void must(const Result<>& result) {
    if (!result) throw std::runtime_error(result.error().message);
  }

  static void await(const std::function<bool()>& condition) {
    if (!wait_until(condition, patience)) throw std::runtime_error("the cluster makes no progress");
  }

  Client connect() const { return cluster_.connect({.timeout = patience}); }

  Figures since(Instant began) const {
    return {std::chrono::duration<double>(steady_now() - began).count(), peak_megabytes()};
  }

  void add_frozen_reader(std::list<Child>& readers) const {
    Child& reader =
        readers.emplace_back(std::vector<std::string>{sibling_program("tanist"), "sub", "t",
                                                      "--json", "-z", cluster_.plan().zookeeper(),
                                                      "--key-file", cluster_.client_key_file()},
                             sandbox_.dir());
    await([&] { return !reader.lines().empty(); });
    must(reader.process().pause());
  }

  void flood(std::size_t bytes, std::size_t size) const {
    Client client = connect();
    Publisher publisher = client.publisher("t", {.timeout = patience});
    const std::string payload(size, 'x');
    for (std::size_t sent = 0; sent < bytes; sent += size) publisher.publish_async(payload);
    if (publisher.publish("last").offset != bytes / size)
      throw std::runtime_error("the flood was not all committed");
  }

  Sandbox sandbox_;
  LocalCluster& cluster_ = sandbox_.cluster();
};

struct Job {
  const char* name;
  const char* unit;
  int size;
  Figures (Rig::*measure)(int);
};

constexpr std::array jobs{Job{"topics", "topics", 10'000, &Rig::topics},
                          Job{"flood", "MB", 1'000, &Rig::frozen_readers},
                          Job{"large", "MB", 1'000, &Rig::frozen_readers_of_large},
                          Job{"restart", "MB", 5'000, &Rig::restart}};

/// The median time, and the most memory.
Figures measure(const Job& job, int size, std::size_t runs, bool secure) {
  std::vector<Figures> all;
  all.reserve(runs);
  while (all.size() < runs) all.push_back((Rig(secure).*job.measure)(size));
  std::ranges::sort(all, {}, &Figures::seconds);
  return {all[runs / 2].seconds, std::ranges::max(all, {}, &Figures::megabytes).megabytes};
}

Exit run(const std::vector<std::string>& wanted, std::size_t runs, bool secure) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(jobs, name, &Job::name) == 0)
      return report(fail(Errc::invalid, "there is no job '{}'", name));
  }
  raise_descriptor_limit();
  fmt::print("idle: {:.0f} MB\n", Rig(secure).peak_megabytes());
  for (const Job& job : jobs) {
    if (!wanted.empty() && std::ranges::count(wanted, job.name) == 0) continue;
    const Figures tenth = measure(job, job.size / 10, runs, secure);
    const Figures full = measure(job, job.size, runs, secure);
    fmt::print(
        "{}: {} {} in {:.2f} s and {:.0f} MB; a tenth in {:.2f} s and {:.0f} MB; ratios {:.1f} and "
        "{:.1f}\n",
        job.name, job.size, job.unit, full.seconds, full.megabytes, tenth.seconds, tenth.megabytes,
        full.seconds / tenth.seconds, full.megabytes / tenth.megabytes);
    std::fflush(stdout);
  }
  return Exit::done;
}

}  // namespace
}  // namespace tanist::deploy

int main(int argc, char** argv) {
  tanist::Program program("tanist-scale",
                          "Measure time and memory at full size and at a tenth of it.",
                          "tanist-scale topics flood");
  std::vector<std::string> wanted;
  program.list("JOB", "topics, flood, large or restart, which needs 16 GB of disk (default: all)",
               wanted);
  std::size_t runs = 1;
  program.number("--runs", "Report the median time of so many (default 1)", runs, 1, 99);
  bool secure = false;
  program.toggle("--secure", "On clusters that have keys", secure);
  program.on_run([&] { return tanist::deploy::run(wanted, runs, secure); });
  return program.run(argc, argv);
}
