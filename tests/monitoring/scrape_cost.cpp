// What a scrape costs with many topics, to the scraper and to a publisher.
#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <future>
#include <thread>

#include <tanist/tanist.hpp>

#include "coordination/base/command_line.hpp"
#include "coordination/base/text.hpp"
#include "deploy/cluster/sandbox.hpp"

namespace tanist::deploy {
namespace {

constexpr std::chrono::minutes patience{2};
constexpr int topics_per_client = 1000;
constexpr int scrapes = 200;
constexpr int publishes = 5000;

/// The body.
std::string get(int port, const std::string& path) {
  const Descriptor socket = connect_to(port);
  if (!socket || !write_all(socket.get(), fmt::format("GET {} HTTP/1.0\r\n\r\n", path)))
    throw std::runtime_error("the broker serves no HTTP");
  std::string response;
  std::array<char, 16384> part{};
  for (ssize_t size = 0; (size = ::read(socket.get(), part.data(), part.size())) > 0;)
    response.append(part.data(), static_cast<std::size_t>(size));
  return response.substr(response.find("\r\n\r\n") + 4);
}

std::string time_each(int count, const std::function<void()>& action) {
  std::vector<double> times;
  for (int done = 0; done < count; ++done) {
    const Instant began = steady_now();
    action();
    times.push_back(std::chrono::duration<double, std::milli>(steady_now() - began).count());
  }
  std::ranges::sort(times);
  return fmt::format("p50 {:.2f} ms, p99 {:.2f} ms", times[times.size() / 2],
                     times[times.size() * 99 / 100]);
}

/// Each topic gets a message. The publishers stay open, so it has an owner too.
std::vector<Publisher> open_topics(Client& client, int first, int end) {
  std::vector<Publisher> publishers;
  for (int number = first; number < end; ++number)
    publishers.emplace_back(client.publisher(fmt::format("topic/{}", number))).publish_async("m");
  for (Publisher& publisher : publishers) publisher.flush();
  return publishers;
}

/// Publishes while another thread asks for `path` again and again.
void publish_beside(int port, const std::string& path, Duration pause, Publisher& publisher) {
  std::atomic<bool> is_over = false;
  auto scraper = std::async(std::launch::async, [&] {
    int count = 0;
    for (; !is_over; ++count, std::this_thread::sleep_for(pause)) get(port, path);
    return count;
  });
  const Instant began = steady_now();
  const std::string times = time_each(publishes, [&] { publisher.publish("m"); });
  is_over = true;
  fmt::print("a publish during {} of {} a second: {}\n",
             scraper.get() * 1s / (steady_now() - began), path, times);
}

void measure_search(int port, Publisher& publisher) {
  const std::string path = "/topics?search=1&sort=-bytes&limit=25";
  const Instant began = steady_now();
  while (!get(port, path).starts_with('{')) {
    if (steady_now() - began > patience) throw std::runtime_error("the topics are never listed");
    std::this_thread::sleep_for(10ms);
  }
  fmt::print("the first search: {} ms\n", (steady_now() - began) / 1ms);
  fmt::print("{}: {} bytes, {}\n", path, get(port, path).size(),
             time_each(scrapes, [&] { get(port, path); }));
  publish_beside(port, path, 100ms, publisher);
}

void measure(int port, Publisher& publisher) {
  const std::vector<std::string> lines = split(get(port, "/metrics"), '\n');
  const auto is_series = [](const auto& line) { return !line.empty() && line.front() != '#'; };
  fmt::print("{} series\n", std::ranges::count_if(lines, is_series));
  fmt::print("a publish alone: {}\n", time_each(publishes, [&] { publisher.publish("m"); }));
  for (const char* path : {"/metrics", "/status"}) {
    fmt::print("{}: {} bytes, {}\n", path, get(port, path).size(),
               time_each(scrapes, [&] { get(port, path); }));
  }
  publish_beside(port, "/metrics", 0ms, publisher);
  measure_search(port, publisher);
}

Exit run(int topics) {
  raise_descriptor_limit();
  Sandbox sandbox({.broker_flags = {"--max-topics", std::to_string(topics)}});
  LocalCluster& cluster = sandbox.cluster();
  if (const Result<> up = cluster.up(); !up) return report(up.error());

  std::deque<Client> clients;
  std::vector<std::future<std::vector<Publisher>>> opening;
  for (int first = 0; first < topics; first += topics_per_client) {
    Client& client = clients.emplace_back(cluster.connect({.timeout = patience}));
    opening.push_back(std::async(std::launch::async, open_topics, std::ref(client), first,
                                 std::min(topics, first + topics_per_client)));
  }
  std::vector<std::vector<Publisher>> publishers;
  publishers.reserve(opening.size());
  for (auto& each : opening) publishers.push_back(each.get());

  fmt::print("{} topics, {} clients\n", topics, clients.size());
  measure(cluster.plan().http_port(static_cast<int>(clients.front().status().leader)),
          publishers.front().front());
  for (Client& client : clients) client.close();
  return Exit::done;
}

}  // namespace
}  // namespace tanist::deploy

int main(int argc, char** argv) {
  tanist::Program program("tanist-scrape-cost", "Measure what a scrape costs with many topics.",
                          "tanist-scrape-cost --topics 100000");
  int topics = 100'000;
  program.number("--topics", "Each with a publisher and a message (default 100,000)", topics, 1,
                 1'000'000);
  program.on_run([&] { return tanist::deploy::run(topics); });
  return program.run(argc, argv);
}
