#pragma once

#include <algorithm>
#include <atomic>
#include <thread>

#include <tanist/tanist.hpp>

#include "tests/bench/peers/waiting.hpp"

namespace tanist::bench {

/// In milliseconds, from when each message was due.
struct Latency {
  double p99;
  double worst;
};

/// Of a feed of 1,000 messages a second on the topic `live`, while `work` runs.
inline Latency latency_during(Client client, const std::function<void()>& work) {
  std::vector<double> latencies;
  std::atomic<std::size_t> received = 0;
  Publisher publisher = client.publisher("live");
  const Instant began = steady_now() + 50ms;
  const Subscription subscription = client.subscribe("live", {}, [&](const Message&) {
    const Duration late = steady_now() - began - 1ms * std::ssize(latencies);
    latencies.push_back(std::chrono::duration<double, std::milli>(late).count());
    ++received;
  });
  std::size_t sent = 0;
  {
    const std::jthread feed([&](const std::stop_token& stop) {
      for (Instant due = began; !stop.stop_requested(); due += 1ms, ++sent) {
        std::this_thread::sleep_until(due);
        publisher.publish_async(std::string(100, 'x'));
      }
    });
    work();
  }
  await("the feed", [&] { return received == sent; });
  std::ranges::sort(latencies);
  return {latencies.at(latencies.size() * 99 / 100), latencies.back()};
}

}  // namespace tanist::bench
