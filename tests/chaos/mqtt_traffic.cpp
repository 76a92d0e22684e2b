#include "tests/chaos/mqtt_traffic.hpp"

#include "deploy/cluster/process.hpp"

namespace tanist::deploy {
namespace {

using mqtt_client::Version;

constexpr std::size_t window = 20;
constexpr std::uint16_t receive_maximum = 50;
constexpr Duration burst_interval = 30ms;
constexpr std::uint64_t longest_burst = 5;
constexpr Duration reconnect_delay = 20ms;

/// One time in so many, a client drops its connection in place of reading what has come. That is
/// when the two sides disagree about how far their exchanges have got.
constexpr std::uint64_t reads_per_drop = 300;

}  // namespace

MqttTraffic::MqttTraffic(std::vector<int> ports, std::uint64_t seed)
    : ports_(std::move(ports)), random_(seed) {
  for (const Version version : {Version::v311, Version::v5}) {
    for (const int qos : {1, 2}) add_publisher(version, qos);
  }
  record_.tallies.emplace_back("devices/# at QoS 1", 1, true);
  add_subscriber(Version::v5, "devices/#", 1);
  record_.tallies.emplace_back("devices/+/reading at QoS 2", 2, true);
  add_subscriber(Version::v311, "devices/+/reading", 2);
  record_.tallies.emplace_back("$share/crew/devices/# at QoS 2", 2, false);
  for (const Version version : {Version::v311, Version::v5})
    add_subscriber(version, "$share/crew/devices/#", 2);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void MqttTraffic::add_publisher(Version version, int qos) {
  const std::string id = fmt::format("publisher-{}", publishers_.size());
  publishers_.push_back({{poller_, {.connect = {id, version, true}}}});
  record_.feeds.push_back({.qos = qos});
}

/// It adds to the last tally.
void MqttTraffic::add_subscriber(Version version, std::string filter, int qos) {
  const auto note = [this, tally = record_.tallies.size() - 1](const auto& message) {
    record_.tallies[tally].note(record_.feeds, message.topic, message.payload);
  };
  const mqtt_client::Connect connect{.client_id = fmt::format("subscriber-{}", subscribers_.size()),
                                     .version = version,
                                     .persistent = true,
                                     .receive_maximum = receive_maximum};
  subscribers_.push_back({{poller_, {connect, std::move(filter), qos, note}}});
}

void MqttTraffic::run(const std::stop_token& stop) {
  try {
    while (!stop.stop_requested()) {
      const auto readable = poller_.wait(10ms);
      const std::lock_guard lock(mutex_);
      for (mqtt_client::Client* client : readable) {
        if (random_.below(reads_per_drop) == 0)
          static_cast<mqtt_client::BatchingClient*>(client)->drop();
        client->read();
      }
      for (Roamer& roamer : publishers_) roam(roamer, roamer.client.in_flight() > 0);
      for (Roamer& roamer : subscribers_) roam(roamer, true);
      publish();
    }
  } catch (const std::runtime_error& error) {
    const std::lock_guard lock(mutex_);
    failure_ = Error{Errc::refused, error.what()};
  }
}

void MqttTraffic::roam(Roamer& roamer, bool expects_packets) {
  mqtt_client::BatchingClient& client = roamer.client;
  const Duration silence = steady_now() - client.last_heard();
  const bool gives_up = (expects_packets || !client.is_ready()) && silence > roamer.patience;
  if (client.is_open() ? gives_up : silence > reconnect_delay) {
    // Some leave during a failover or a short freeze, and some sit it out.
    roamer.patience = random_.between(300ms, 4s);
    roamer.gateway = (roamer.gateway + 1 + random_.below(ports_.size() - 1)) % ports_.size();
    client.connect(ports_[roamer.gateway]);
  }
  client.flush();
}

void MqttTraffic::publish() {
  const auto is_ready = [](const Roamer& roamer) { return roamer.client.is_ready(); };
  has_begun_ = has_begun_ || std::ranges::all_of(subscribers_, is_ready);
  if (!has_begun_ || is_finishing_ || steady_now() < next_burst_) return;
  next_burst_ = steady_now() + burst_interval;
  for (std::size_t index = 0; index < publishers_.size(); ++index) {
    mqtt_client::BatchingClient& client = publishers_[index].client;
    MqttFeed& feed = record_.feeds[index];
    for (std::uint64_t left = 1 + random_.below(longest_burst);
         left > 0 && client.is_ready() && client.in_flight() < window; --left, ++feed.count)
      client.publish({mqtt_topic(feed.count), mqtt_payload(index, feed.count), feed.qos});
    client.flush();
  }
}

Result<> MqttTraffic::await_progress(Duration timeout) {
  const auto has_passed = [then = record().feeds](const MqttTally& tally) {
    return tally.has_passed(then);
  };
  return await(
      "new messages", [&] { return std::ranges::all_of(record_.tallies, has_passed); }, timeout);
}

Result<> MqttTraffic::finish_publishing(Duration timeout) {
  {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
  }
  const auto is_idle = [](const Roamer& roamer) { return roamer.client.in_flight() == 0; };
  return await(
      "acknowledgements", [&] { return std::ranges::all_of(publishers_, is_idle); }, timeout);
}

Result<> MqttTraffic::await_deliveries(Duration timeout) {
  const auto has_all = [this](const MqttTally& tally) {
    return tally.findings(record_.feeds).lost == 0;
  };
  return await(
      "the last messages", [&] { return std::ranges::all_of(record_.tallies, has_all); }, timeout);
}

Result<> MqttTraffic::await(std::string_view what, const std::function<bool()>& condition,
                            Duration timeout) {
  const bool holds = wait_until(
      [&] {
        const std::lock_guard lock(mutex_);
        return failure_ || condition();
      },
      timeout);
  const std::lock_guard lock(mutex_);
  if (failure_) return *failure_;
  return holds ? Result<>() : fail(Errc::refused, "no progress: MQTT clients wait for {}", what);
}

MqttTraffic::Record MqttTraffic::record() const {
  const std::lock_guard lock(mutex_);
  Record record = record_;
  for (const auto* roamers : {&publishers_, &subscribers_}) {
    for (const Roamer& roamer : *roamers) {
      record.connections += roamer.client.connections();
      record.resent += roamer.client.resent();
    }
  }
  return record;
}

}  // namespace tanist::deploy
