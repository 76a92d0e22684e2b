#include <deque>

#include "tests/bench/mqtt_client/batching_client.hpp"
#include "tests/bench/peers/mqtt/server.hpp"
#include "tests/bench/peers/mqtt/works.hpp"
#include "tests/bench/process_status.hpp"
#include "tests/bench/reporting.hpp"

namespace tanist::bench {
namespace {

/// So many connect at once, which fits Mosquitto's backlog of 100.
constexpr std::size_t wave = 80;

/// For the gateway to find the broker that has come back, and for that to settle.
constexpr Duration rest_between_kills = 5s;

/// Connected devices with a topic each, on the caller's thread. It throws if a connection ends.
class Fleet {
 public:
  Fleet(const DeviceSettings& settings, int port) {
    for (std::size_t first = 0; first < settings.devices; first += wave) {
      while (devices_.size() < std::min(first + wave, settings.devices)) {
        const std::size_t index = devices_.size();
        devices_.emplace_back(
            poller_,
            mqtt_client::Settings{
                .connect = {.client_id = fmt::format("device-{}", index), .keep_alive_seconds = 60},
                .filter = settings.subscribe ? fmt::format("commands/{}", index) : "",
                .qos = 1,
                .on_message = [](const auto&) { require(false, "a device has got a command"); }});
        devices_.back().connect(port);
      }
      await_each(first, [](Device& device) { return device.flush() && device.is_ready(); });
    }
  }

  /// Each publishes one message at QoS 1. Returns once all have their PUBACK.
  void report() {
    const std::string payload(payload_bytes, 'x');
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      devices_[index].publish({fmt::format("devices/{}", index), payload, 1});
      devices_[index].flush();
    }
    await_each(0, [](Device& device) { return device.flush() && device.in_flight() == 0; });
  }

 private:
  using Device = mqtt_client::BatchingClient;

  void await_each(std::size_t first, bool (*is_done)(Device&)) {
    const Instant deadline = steady_now() + patience;
    for (std::size_t index = first; index < devices_.size(); ++index) {
      while (!is_done(devices_[index])) {
        throw_if_interrupted();
        require(devices_[index].is_open(), "the server has closed a connection");
        require(steady_now() < deadline, "the server does not answer");
        for (std::size_t next = index; next < std::min(index + wave, devices_.size()); ++next)
          devices_[next].flush();
        for (mqtt_client::Client* client : poller_.wait(1ms)) client->read();
      }
    }
  }

  mqtt_client::Poller poller_;
  std::deque<Device> devices_;
};

double seconds_for(const std::function<void()>& work) {
  const Instant began = steady_now();
  work();
  return to_seconds(steady_now() - began);
}

/// Connects the devices, and has them report a few times.
std::unique_ptr<Fleet> start_fleet(std::string_view name, MqttServer& server,
                                   const DeviceSettings& settings) {
  std::unique_ptr<Fleet> fleet;
  const double connecting =
      seconds_for([&] { fleet = std::make_unique<Fleet>(settings, server.port()); });
  const double first = seconds_for([&] { fleet->report(); });
  std::vector<double> later(settings.rounds);
  for (double& seconds : later) seconds = seconds_for([&] { fleet->report(); });
  say("{}: {} devices connect in {:.2f} s; a message from each takes {:.2f} s at first, and then "
      "{:.2f} s; at most {:.0f} MB resident",
      name, settings.devices, connecting, first, median(later),
      deploy::status_megabytes(server.pid(), "VmHWM:"));
  return fleet;
}

}  // namespace

void measure_devices(const DeviceSettings& settings) {
  {
    MosquittoServer mosquitto(true);
    start_fleet("Mosquitto", mosquitto, settings);
  }
  TanistServer tanist;
  const std::unique_ptr<Fleet> fleet = start_fleet("Tanist", tanist, settings);
  deploy::LocalCluster& cluster = tanist.cluster();
  std::vector<double> seconds;
  for (std::size_t round = 0; round < settings.rounds; ++round) {
    stop_signal().wait_until(steady_now() + rest_between_kills);
    fleet->report();
    const deploy::Member leader = deploy::broker(must(cluster.leader()));
    seconds.push_back(seconds_for([&] {
      must(cluster.kill({leader}));
      fleet->report();
    }));
    must(cluster.up());
  }
  say("Tanist: all have had a new message acknowledged {:.2f} s after the leader's death (worst "
      "{:.2f}); none was disconnected in {} failovers; at most {:.0f} MB resident",
      median(seconds), std::ranges::max(seconds), settings.rounds,
      deploy::status_megabytes(tanist.pid(), "VmHWM:"));
}

}  // namespace tanist::bench
