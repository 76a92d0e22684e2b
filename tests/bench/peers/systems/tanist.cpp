// Three brokers and the public API, with every setting at its default.
#include <deque>

#include <tanist/tanist.hpp>

#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/peers/system.hpp"
#include "tests/bench/peers/waiting.hpp"

namespace tanist::bench {
namespace {

enum class Mode { stored, with_keys, relayed };

class Tanist : public Broker {
 public:
  Tanist(const Load& load, Mode mode)
      : relays_(mode == Mode::relayed),
        sandbox_({.secure = mode == Mode::with_keys},
                 {.cancelled = [] { return stop_signal().is_raised(); }}),
        pattern_(load.topics == 1 ? "bench/0" : "bench/+") {
    must(sandbox_.cluster().up());
    Client& client = connect();
    PublisherOptions options;
    options.relay = relays_;
    while (publishers_.size() < load.topics)
      publishers_.push_back(client.publisher(fmt::format("bench/{}", publishers_.size()), options));
  }

  std::string version() override { return TANIST_VERSION; }

  void subscribe(Handler handler) override {
    subscriptions_.push_back(connect().subscribe(
        pattern_, {},
        [handler = std::move(handler)](const Message& message) { handler(message.payload()); }));
  }

  void publish(std::size_t topic, std::string_view payload) override {
    ++published_;
    publishers_[topic].publish_async(payload, [this](const Receipt& receipt) {
      if (receipt.status == Status::committed || receipt.status == Status::sent) ++confirmed_;
    });
  }

  void flush() override {
    for (Publisher& publisher : publishers_) publisher.flush();
    if (confirmed_ != published_)
      throw std::runtime_error(fmt::format("{} of {} were confirmed", confirmed_, published_));
  }

  /// The leader keeps 16 MiB of a relayed topic for a subscriber that is behind.
  std::size_t max_lead_bytes() const override { return relays_ ? 8_MiB : Broker::max_lead_bytes(); }

  std::optional<deploy::Process> leader() override {
    return sandbox_.cluster().process(deploy::broker(must(sandbox_.cluster().leader())));
  }

  ~Tanist() override {
    for (Client& client : clients_) client.close();  // All claims at once, and not each in turn.
  }

 private:
  Client& connect() { return clients_.emplace_back(sandbox_.cluster().connect()); }

  bool relays_;
  deploy::Sandbox sandbox_;
  std::string pattern_;
  std::deque<Client> clients_;
  std::vector<Publisher> publishers_;
  std::vector<Subscription> subscriptions_;

  // Two threads write these for each message, so they must not share a cache line.
  alignas(128) std::uint64_t published_ = 0;
  alignas(128) std::uint64_t confirmed_ = 0;  // By the client's thread; read only after a flush.
};

}  // namespace

std::unique_ptr<Broker> start_tanist(const Load& load) {
  return std::make_unique<Tanist>(load, Mode::stored);
}

std::unique_ptr<Broker> start_tanist_with_keys(const Load& load) {
  return std::make_unique<Tanist>(load, Mode::with_keys);
}

std::unique_ptr<Broker> start_tanist_relayed(const Load& load) {
  return std::make_unique<Tanist>(load, Mode::relayed);
}

}  // namespace tanist::bench
