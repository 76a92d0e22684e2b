#include <cstring>

#include "tests/bench/mqtt_client/batching_client.hpp"
#include "tests/bench/peers/mqtt/server.hpp"
#include "tests/bench/peers/mqtt/works.hpp"
#include "tests/bench/reporting.hpp"

namespace tanist::bench {
namespace {

/// The publishers wait while they are so many messages ahead of the subscriber.
constexpr std::uint64_t max_lead = 20'000;
constexpr Duration warm_up = 1s;

/// Publishers with a topic each and one subscriber to them all, on the caller's thread. It throws
/// if a message is lost, repeated or out of its publisher's order, or a connection ends.
class Flood {
 public:
  Flood(const RateSettings& settings, int port) : settings_(settings), port_(port) {
    subscriber_ = connect({.connect = {.client_id = "subscriber"},
                           .filter = "flood/#",
                           .qos = settings.qos,
                           .on_message = [this](const auto& message) { check(message); }});
    for (std::size_t index = 0; index < settings.publishers; ++index) {
      sources_.push_back({connect({.connect = {.client_id = fmt::format("publisher-{}", index)}}),
                          fmt::format("flood/{}", index)});
    }
  }

  void run_for(Duration duration) {
    for (const Instant end = steady_now() + duration; steady_now() < end;) {
      publish();
      exchange();
    }
  }

  void drain() {
    exchange_until("the last messages", [this] {
      return received_ == sent_ && std::ranges::all_of(sources_, [](const Source& source) {
               return source.client->in_flight() == 0;
             });
    });
  }

  std::uint64_t received() const { return received_; }

 private:
  struct Source {
    std::unique_ptr<mqtt_client::Client> client;
    std::string topic;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
  };

  /// The beginning of a payload.
  struct Stamp {
    std::uint64_t source;
    std::uint64_t number;
  };

  std::unique_ptr<mqtt_client::Client> connect(mqtt_client::Settings settings) {
    settings.connect.persistent = settings_.persistent;
    std::unique_ptr<mqtt_client::Client> client;
    if (settings_.library == Library::libmosquitto) {
      client = connect_libmosquitto(poller_, port_, std::move(settings), settings_.window);
    } else {
      auto batching = std::make_unique<mqtt_client::BatchingClient>(poller_, std::move(settings));
      batching->connect(port_);
      client = std::move(batching);
    }
    exchange_until("a connection", [&] { return client->flush() && client->is_ready(); });
    return client;
  }

  /// Each has one turn at most, beginning with the one that the lead last held back.
  void publish() {
    for (std::size_t turns = 0; turns < sources_.size() && has_room(); ++turns) {
      Source& source = sources_[next_];
      for (std::size_t count = source.client->in_flight(); count < settings_.window; ++count) {
        const Stamp stamp{next_, source.sent++};
        std::memcpy(payload_.data(), &stamp, sizeof stamp);
        source.client->publish({source.topic, payload_, settings_.qos});
        ++sent_;
      }
      source.client->flush();
      next_ = (next_ + 1) % sources_.size();
    }
  }

  bool has_room() const { return sent_ + settings_.window <= received_ + max_lead; }

  void exchange() {
    for (const Source& source : sources_) source.client->flush();
    const bool has_more_to_send = settings_.qos == 0 && sent_ > 0 && has_room();
    for (mqtt_client::Client* client : poller_.wait(has_more_to_send ? 0ms : 1ms)) {
      client->read();
      require(client->is_open(), "the server has closed a connection");
    }
    if (subscriber_) subscriber_->flush();
  }

  void exchange_until(std::string_view what, const std::function<bool()>& condition) {
    for (const Instant deadline = steady_now() + patience; !condition(); exchange()) {
      throw_if_interrupted();
      if (steady_now() < deadline) continue;
      throw std::runtime_error(
          fmt::format("gave up waiting for {}; {} of {} have come", what, received_, sent_));
    }
  }

  void check(const mqtt_client::Publish& message) {
    require(message.payload.size() == payload_bytes && message.qos == settings_.qos,
            "a message has changed on its way");
    Stamp stamp{};
    std::memcpy(&stamp, message.payload.data(), sizeof stamp);
    require(stamp.number == sources_.at(stamp.source).received++,
            "a message was lost, repeated or out of order");
    ++received_;
  }

  const RateSettings& settings_;
  const int port_;
  mqtt_client::Poller poller_;
  std::unique_ptr<mqtt_client::Client> subscriber_;
  std::vector<Source> sources_;
  std::string payload_ = std::string(payload_bytes, 'x');
  std::size_t next_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

/// What one server has done in each round. The times are microseconds for each message.
struct Figures {
  std::vector<double> rates;
  std::vector<double> server_times;
  std::vector<double> broker_times;
  std::vector<double> client_times;

  void measure(MqttServer&& server, const RateSettings& settings) {
    Flood flood(settings, server.port());
    flood.run_for(warm_up);
    const Duration server_time = processor_time(server.pid());
    const Duration broker_time = server.brokers_time();
    const Duration client_time = processor_time(::getpid());
    const std::uint64_t before = flood.received();
    const Instant began = steady_now();

    flood.run_for(settings.duration);
    const auto count = static_cast<double>(flood.received() - before);
    const auto each = [&](Duration time) { return static_cast<double>(time.count()) / count; };
    rates.push_back(count / to_seconds(steady_now() - began));
    server_times.push_back(each(processor_time(server.pid()) - server_time));
    broker_times.push_back(each(server.brokers_time() - broker_time));
    client_times.push_back(each(processor_time(::getpid()) - client_time));
    flood.drain();
  }

  void print(std::string_view name) const {
    const auto [least, most] = std::ranges::minmax(rates);
    say("{:<22} {:7.0f} messages/s ({:.0f} to {:.0f}); µs each: server {:.2f}, brokers {:.2f}, "
        "clients {:.2f}",
        name, median(rates), least, most, median(server_times), median(broker_times),
        median(client_times));
  }
};

}  // namespace

void measure_rate(const RateSettings& settings) {
  std::vector<std::string> flags;
  if (settings.relay) flags = {"--relay", "flood/#"};
  Figures tanist;
  Figures nagle;
  Figures no_delay;
  for (std::size_t round = 0; round < settings.rounds; ++round) {
    tanist.measure(TanistServer(flags), settings);
    if (settings.only_tanist) continue;
    nagle.measure(MosquittoServer(false), settings);
    no_delay.measure(MosquittoServer(true), settings);
  }
  tanist.print("Tanist");
  if (settings.only_tanist) return;
  nagle.print("Mosquitto");
  no_delay.print("Mosquitto, TCP_NODELAY");
  say("Tanist has {:.2f} times the better rate of Mosquitto. No message was lost.",
      median(tanist.rates) / std::max(median(nagle.rates), median(no_delay.rates)));
}

}  // namespace tanist::bench
