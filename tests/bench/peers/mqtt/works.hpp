#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "tests/bench/mqtt_client/client.hpp"

namespace tanist::bench {

enum class Library { batching, libmosquitto };

struct RateSettings {
  std::size_t rounds = 5;
  Duration duration = 3s;
  Library library = Library::batching;
  std::size_t publishers = 100;
  int qos = 1;
  std::size_t window = 20;  // At QoS 0, how many a publisher sends in its turn.
  bool persistent = false;
  bool relay = false;
  bool only_tanist = false;
};

struct DeviceSettings {
  std::size_t rounds = 5;
  std::size_t devices = 10'000;
  bool subscribe = false;
};

/// Floods one subscriber from many publishers, on each server in turn.
void measure_rate(const RateSettings& settings);

/// Connects many devices, reads the servers' memory, and kills Tanist's leader.
void measure_devices(const DeviceSettings& settings);

/// It has begun to connect. `window` is the most that it will be given to have in flight.
std::unique_ptr<mqtt_client::Client> connect_libmosquitto(mqtt_client::Poller& poller, int port,
                                                          mqtt_client::Settings settings,
                                                          std::size_t window);

constexpr std::size_t payload_bytes = 100;

inline double to_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace tanist::bench
