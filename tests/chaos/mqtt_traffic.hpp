#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "coordination/base/random.hpp"
#include "tests/bench/mqtt_client/batching_client.hpp"
#include "tests/chaos/mqtt_tally.hpp"

namespace tanist::deploy {

/// MQTT publishers and subscribers with persistent sessions, on a thread of their own. A client
/// goes to another of `ports` when its connection ends or falls silent, and now and then for no
/// reason.
class MqttTraffic {
 public:
  struct Record {
    std::vector<MqttFeed> feeds;
    std::vector<MqttTally> tallies;
    std::size_t connections = 0;
    std::size_t resent = 0;
  };

  MqttTraffic(std::vector<int> ports, std::uint64_t seed);

  /// Each fails if a gateway has broken the protocol, or `timeout` passes.
  Result<> await_progress(Duration timeout);

  /// Stops the feeds, and waits until all that they have sent is acknowledged.
  Result<> finish_publishing(Duration timeout);
  Result<> await_deliveries(Duration timeout);

  Record record() const;

 private:
  struct Roamer {
    mqtt_client::BatchingClient client;
    std::size_t gateway = 0;
    Duration patience{};
  };

  void add_publisher(mqtt_client::Version version, int qos);
  void add_subscriber(mqtt_client::Version version, std::string filter, int qos);
  void run(const std::stop_token& stop);
  void roam(Roamer& roamer, bool expects_packets);
  void publish();
  Result<> await(std::string_view what, const std::function<bool()>& condition, Duration timeout);

  const std::vector<int> ports_;
  mqtt_client::Poller poller_;

  mutable std::mutex mutex_;  // For all that follows.
  Random random_;
  std::deque<Roamer> publishers_;  // One for each feed.
  std::deque<Roamer> subscribers_;
  Record record_;
  bool has_begun_ = false;
  bool is_finishing_ = false;
  Instant next_burst_{};
  std::optional<Error> failure_;

  std::jthread thread_;
};

}  // namespace tanist::deploy
