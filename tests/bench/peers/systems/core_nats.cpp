// One server, which neither stores nor replicates nor confirms.
#include "tests/bench/peers/systems/nats_client.hpp"

namespace tanist::bench {
namespace {

class CoreNats : public Broker {
 public:
  explicit CoreNats(const Load& load) : load_(load), subjects_(nats::subjects(load)) {
    nats::start_server(servers_, 0);
    publisher_ = connect();
  }

  std::string version() override { return nats::versions(servers_); }

  void subscribe(Handler handler) override {
    natsConnection* connection = connect();
    receivers_.emplace_back(
        [&](natsSubscription** made, natsMsgHandler on_message, void* closure) {
          return natsConnection_Subscribe(made, connection, nats::all_subjects(load_), on_message,
                                          closure);
        },
        std::move(handler));
    nats::check(natsConnection_Flush(connection), "subscribe");
  }

  void publish(std::size_t topic, std::string_view payload) override {
    nats::check(natsConnection_Publish(publisher_, subjects_[topic].c_str(), payload.data(),
                                       int(payload.size())),
                "publish");
  }

  void flush() override {
    nats::check(natsConnection_FlushTimeout(publisher_, patience.count()), "flush");
  }

 private:
  natsConnection* connect() {
    return connections_.emplace_back(nats::connect(servers_.port(0), load_)).get();
  }

  Load load_;
  std::vector<std::string> subjects_;
  Servers servers_;
  std::vector<nats::Connection> connections_;
  natsConnection* publisher_ = nullptr;
  std::deque<nats::Receiver> receivers_;
};

}  // namespace

std::unique_ptr<Broker> start_core_nats(const Load& load) {
  return std::make_unique<CoreNats>(load);
}

}  // namespace tanist::bench
