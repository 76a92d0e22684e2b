#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "tests/bench/peers/system.hpp"

// The measurements. No system has one of its own.
namespace tanist::bench {

using Clock = std::chrono::steady_clock;

/// With several subscribers, each count is that of the one which fared worst.
struct Outcome {
  std::string version;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;  // Different messages.
  std::uint64_t repeated = 0;
  std::uint64_t reordered = 0;  // Those that came after a later one of their topic.
  std::map<std::string, double> figures{};
};

using BrokerFactory = std::function<std::unique_ptr<Broker>(const Load&)>;

/// As fast as the system takes them, until all are confirmed and all subscribers have them.
Outcome measure_throughput(const BrokerFactory& start, const Load& load, Duration sending);

/// One message each `pace`, timed from when it was due to be sent, so that a stall is not hidden.
Outcome measure_latency(const BrokerFactory& start, Duration pace, Duration sending);

/// The longest gap in deliveries at 1,000 a second, around a SIGKILL or SIGSTOP for the leader.
Outcome measure_failover(const BrokerFactory& start, int signal);

/// Half of a round trip between two pinned threads that poll.
Outcome measure_ring_latency(OpenRing open, Duration sending);

/// The writer has one core, and the readers share another.
Outcome measure_ring_flood(OpenRing open, std::size_t readers, Duration sending);

inline double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

/// `p50_us` and `p99_us`.
inline std::map<std::string, double> percentiles(std::vector<Clock::duration> samples) {
  if (samples.empty()) throw std::runtime_error("nothing was delivered");
  std::ranges::sort(samples);
  const auto at = [&](std::size_t percent) {
    return seconds(samples[(samples.size() - 1) * percent / 100]) * 1e6;
  };
  return {{"p50_us", at(50)}, {"p99_us", at(99)}};
}

}  // namespace tanist::bench
