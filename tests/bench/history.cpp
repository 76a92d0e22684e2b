// What a long history of small messages costs, and how fast it is read from a cold disk.
#include <atomic>
#include <future>
#include <thread>

#include <tanist/tanist.hpp>

#include "coordination/base/command_line.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/live_feed.hpp"
#include "tests/bench/page_cache.hpp"
#include "tests/bench/peers/waiting.hpp"
#include "tests/bench/process_status.hpp"
#include "tests/bench/reporting.hpp"
#include "tests/bench/sensors.hpp"

namespace tanist::bench {
namespace {

using deploy::Member;

std::string topic_of(std::size_t sensor) { return fmt::format("plant/sensor-{}", sensor); }

/// A fresh cluster with default settings.
class Plant {
 public:
  Plant() { must(cluster_.up()); }

  void trial(std::size_t messages) {
    Client client = connect();
    client.set_retention("orders", {Retention::unlimited, Retention::unlimited});
    client.subscribe("orders", {.durable = "billing"}).close();
    Publisher orders = client.publisher("orders");
    const std::size_t sensors = 200;
    publish(sensors, messages / sensors, [&] { orders.publish_async("an order"); });
    orders.flush();

    std::uint64_t kept = 0;
    for (const TopicStatus& topic : client.topics())
      kept += topic.topic == "orders" ? 0 : topic.next_offset - topic.first_offset;
    const std::size_t read = read_all("plant/#", {.start = Oldest{}});
    const std::size_t billed = read_all("orders", {.durable = "billing"});
    say("plant: {} of {} readings are kept, and {} read; {} of {} orders reach the durable; {:.0f} "
        "MB",
        kept, messages, read, billed, rounds_, peak_megabytes());
    require(kept == messages && read == messages && billed == rounds_, "messages were lost");
  }

  void archive(std::size_t messages) {
    say("empty: a failover takes {}", failovers());
    for (const std::size_t size : {messages / 10, messages}) {
      const std::size_t rounds = size / sensor_count - rounds_;
      const double loading = milliseconds_of([&] { publish(sensor_count, rounds, [] {}); });
      std::this_thread::sleep_for(3s);  // For the last compactions.
      say("{} messages, at {:.0f} a second: {:.0f} MB; {:.1f} bytes each in packs and indexes",
          size, 1000 * static_cast<double>(rounds * sensor_count) / loading, peak_megabytes(),
          packed_bytes() / static_cast<double>(size));
      say("  a failover takes {}", failovers());
      say("  a cold restart of all three, until a message is read: {}",
          five_tries([this](std::size_t) { return restart(); }));
      say("  a cold read of one topic's {} messages: {}", rounds_,
          five_tries([this](std::size_t sensor) { return cold_read(1000 + 700 * sensor); }));
      say("  a cold seek by time: {}",
          five_tries([this](std::size_t sensor) { return cold_seek(1100 + 700 * sensor); }));
    }
  }

  void replay(std::size_t megabytes) {
    Client client = connect();
    client.set_retention("old", {.bytes = Retention::unlimited});
    Publisher filler = client.publisher("old");
    const std::string payload(1000, 'x');
    for (std::size_t sent = 0; sent < megabytes * 1000; ++sent) filler.publish_async(payload);
    filler.flush();
    for (int round = 0; round < 3; ++round) {
      cool();
      const double usual = latency_during(connect(), [] { std::this_thread::sleep_for(5s); }).p99;
      double took = 0;
      const double during = latency_during(connect(), [&] {
                              took = milliseconds_of([&] {
                                require(read_all("old", {.start = Oldest{}}) == megabytes * 1000,
                                        "the replay is short");
                              });
                            }).p99;
      say("replay: {} MB in {:.1f} s; a live feed's p99 is {:.1f} ms, which is {:.1f} times the "
          "{:.1f} ms before",
          megabytes, took / 1000, during, during / usual, usual);
    }
  }

 private:
  Client connect() const { return cluster_.connect({.timeout = patience}); }

  /// Each message is a batch, since no publisher has a second one waiting.
  void publish(std::size_t sensors, std::size_t rounds, const std::function<void()>& each_round) {
    // A client with more batches than this in flight would let them gather.
    const std::size_t per_client = 250;
    std::vector<Client> clients;
    std::vector<std::future<std::vector<Publisher>>> opening;
    clients.reserve(sensors / per_client + 1);
    for (std::size_t first = 0; first < sensors; first += per_client) {
      opening.push_back(std::async([=, client = &clients.emplace_back(connect())] {
        std::vector<Publisher> opened;
        for (std::size_t sensor = first; sensor < std::min(sensors, first + per_client); ++sensor)
          opened.push_back(client->publisher(topic_of(sensor), {.lease = 10s}));
        return opened;
      }));
    }
    std::vector<Publisher> publishers;
    for (auto& opened : opening) std::ranges::move(opened.get(), std::back_inserter(publishers));

    for (const std::size_t end = rounds_ + rounds; rounds_ < end; ++rounds_) {
      throw_if_interrupted();
      began_.push_back(std::chrono::system_clock::now());
      each_round();
      for (std::size_t sensor = 0; sensor < sensors; ++sensor)
        publishers[sensor].publish_async(reading(sensor, rounds_));
      for (Publisher& publisher : publishers) publisher.flush();
    }
    for (Client& client : clients) client.close();
  }

  std::size_t read_all(const std::string& topic, SubscribeOptions options) const {
    Client client = connect();
    return read_all(client, topic, std::move(options));
  }

  static std::size_t read_all(Client& client, const std::string& topic, SubscribeOptions options) {
    Subscription reader = client.subscribe(topic, std::move(options));
    std::size_t count = 0;
    while (reader.next_until_caught_up(patience)) ++count;
    return count;
  }

  void cool() const {
    for (const Member broker : cluster_.brokers()) drop_page_cache(cluster_.folder(broker));
  }

  double cold_read(std::size_t sensor) const {
    Client client = connect();
    client.status();
    cool();
    return milliseconds_of([&] {
      require(read_all(client, topic_of(sensor), {.start = Oldest{}}) == rounds_,
              "a read is short");
    });
  }

  double cold_seek(std::size_t sensor) const {
    Client client = connect();
    client.status();
    cool();
    const std::size_t round = rounds_ * sensor / sensor_count;
    std::optional<Subscription> reader;
    return milliseconds_of([&] {
      reader = client.subscribe(topic_of(sensor), {.start = Since{began_[round]}});
      require(reader->next(patience).value().payload() == reading(sensor, round),
              "a seek is wrong");
    });
  }

  /// From the leader's SIGKILL until a message is committed.
  std::string failovers() {
    Client client = connect();
    Publisher publisher = client.publisher("probe");
    return five_tries([&](std::size_t) {
      const Member leader = deploy::broker(must(cluster_.leader()));
      const double took = milliseconds_of([&] {
        must(cluster_.kill({leader}));
        require(publisher.publish("m").status == Status::committed, "a probe has failed");
      });
      must(cluster_.up());
      return took;
    });
  }

  double restart() {
    must(cluster_.kill(cluster_.brokers()));
    cool();
    return milliseconds_of([&] {
      must(cluster_.up());
      Client client = connect();
      require(
          client.subscribe(topic_of(0), {.start = Oldest{}}).next(patience).value().offset() == 0,
          "the history is not whole");
    });
  }

  double packed_bytes() const {
    std::uintmax_t bytes = 0;
    for (const auto& file : deploy::fs::directory_iterator(cluster_.folder(deploy::broker(1)))) {
      if (file.path().extension() == ".pack" || file.path().extension() == ".index")
        bytes += file.file_size();
    }
    return static_cast<double>(bytes);
  }

  /// The most that any broker has had resident since it started.
  double peak_megabytes() const {
    double peak = 0;
    for (const Member broker : cluster_.brokers())
      peak = std::max(peak, deploy::status_megabytes(cluster_.process(broker)->pid(), "VmHWM:"));
    return peak;
  }

  deploy::Sandbox sandbox_{{}};
  deploy::LocalCluster& cluster_ = sandbox_.cluster();
  std::size_t rounds_ = 0;
  std::vector<std::chrono::system_clock::time_point> began_;  // Each round.
};

}  // namespace
}  // namespace tanist::bench

int main(int argc, char** argv) {
  using namespace tanist;
  bench::stop_signal();
  Program program("tanist-history", "Measure a long history of small messages.",
                  "tanist-history archive --percent 10");
  std::vector<std::string> jobs;
  program.list("JOB", "plant, archive or replay (default: all)", jobs);
  std::size_t percent = 100;
  program.number("--percent", "Of the full size (default 100)", percent, 1, 1000);
  program.on_run([&] {
    if (jobs.empty()) jobs = {"plant", "archive", "replay"};
    for (const std::string& job : jobs) {
      if (job == "plant") {
        bench::Plant().trial(50'000 * percent);
      } else if (job == "archive") {
        bench::Plant().archive(200'000 * percent);
      } else if (job == "replay") {
        bench::Plant().replay(10 * percent);
      } else {
        return report(fail(Errc::invalid, "there is no job '{}'", job));
      }
    }
    return Exit::done;
  });
  return program.run(argc, argv);
}
