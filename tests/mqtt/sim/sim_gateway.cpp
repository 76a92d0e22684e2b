#include "tests/mqtt/sim/sim_gateway.hpp"

namespace tanist::mqtt::sim {

/// Bytes take their time, and packets are cut anywhere.
class SimGateway::SimStream final : public Stream {
 public:
  SimStream(Scheduler& scheduler, Life& life, const std::shared_ptr<Socket>& socket)
      : scheduler_(scheduler), life_(life), socket_(socket) {
    socket->write = [this, alive = std::weak_ptr(alive_)](const std::string& bytes) {
      if (alive.expired()) return;
      const std::size_t cut = scheduler_.random().below(2 * bytes.size() + 1);
      arrive([this, part = bytes.substr(0, cut)] { input_ += part; });
      if (cut < bytes.size()) arrive([this, part = bytes.substr(cut)] { input_ += part; });
    };
    socket->close = [this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) arrive([this] { has_ended_ = true; });
    };
  }

  ~SimStream() override {
    scheduler_.at(later(sent_until_), [socket = socket_] {
      if (const auto client = socket.lock()) client->on_closed();
    });
  }

  void start(Handler& handler) override { handler_ = &handler; }

  void write(std::string_view bytes) override {
    unsent_ += bytes.size();
    scheduler_.at(later(sent_until_), [socket = socket_, bytes = std::string(bytes)] {
      if (const auto client = socket.lock()) client->on_bytes(bytes);
    });
    at(sent_until_, [this, size = bytes.size()] {
      if ((unsent_ -= size) == 0 && handler_ != nullptr) handler_->on_drained();
    });
  }

  std::size_t unsent_bytes() const override { return unsent_; }

  void set_paused(bool is_paused) override {
    if (std::exchange(is_paused_, is_paused) && !is_paused) arrive([] {});
  }

  std::string peer() const override { return "simulated"; }
  std::optional<std::string> certified_name() const override { return std::nullopt; }

 private:
  Instant later(Instant& last) {
    return last = std::max(last, scheduler_.now() + scheduler_.random().between(50us, 3ms));
  }

  void at(Instant when, std::function<void()> event) {
    life_.at(when, [alive = std::weak_ptr(alive_), event = std::move(event)] {
      if (!alive.expired()) event();
    });
  }

  void arrive(std::function<void()> event) {
    at(later(received_until_), [this, event = std::move(event)] {
      event();
      if (is_paused_ || handler_ == nullptr) return;
      if (!input_.empty()) handler_->on_bytes(std::exchange(input_, {}));
      if (has_ended_) std::exchange(handler_, nullptr)->on_closed();
    });
  }

  Scheduler& scheduler_;
  Life& life_;
  std::weak_ptr<Socket> socket_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  Handler* handler_ = nullptr;
  std::string input_;
  bool has_ended_ = false;
  bool is_paused_ = false;
  std::size_t unsent_ = 0;
  Instant sent_until_{};
  Instant received_until_{};
};

SimGateway::SimGateway(FakeBrokers& brokers, OnTable on_table)
    : brokers_(brokers), on_table_(std::move(on_table)) {}

void SimGateway::start() {
  kill();
  is_lost_ = false;
  life_ = std::make_shared<Life>(brokers_.scheduler);
  const auto on_record = [this](std::string_view bytes, const Place& place) {
    core().on_record(bytes, place);
    if (!gateway_->loss()) on_table_(place.offset + 1, gateway_->table());
  };
  cluster_.emplace(brokers_, *life_,
                   FakeCluster::Handlers{on_record, [this] { core().on_append_failed(); },
                                         [this] { is_lost_ = true; }});
  const Gateway::Settings settings{
      .seed = brokers_.scheduler.random().nonzero(),
      .request_run = [this] { life_->after(10us, [this] { core().run(); }); },
      .warn = [](const std::string&) {},
      .least_snapshot_interval_bytes = 16_KiB};
  Authenticator& users = *this;
  gateway_.emplace(settings, *cluster_, users, stats_, cluster_->load(),
                   clock_.advance(brokers_.scheduler.now()));
  tick();
}

void SimGateway::kill() {
  gateway_.reset();
  cluster_.reset();
  life_.reset();
}

void SimGateway::freeze() {
  life_->freeze();
  brokers_.scheduler.at(brokers_.scheduler.now() + 1s, [this] {
    if (life_ && life_->is_frozen()) cluster_->lose_lease();
  });
}

void SimGateway::thaw() { life_->thaw(); }

Gateway& SimGateway::core() {
  gateway_->set_time(clock_.advance(brokers_.scheduler.now()));
  return *gateway_;
}

void SimGateway::tick() {
  core().tick();
  if (is_lost_ || gateway_->loss()) {
    ++stats_.restarts;
    return start();
  }
  life_->after(Gateway::tick_interval, [this] { tick(); });
}

void SimGateway::connect(const std::shared_ptr<Socket>& socket) {
  core().accept(std::make_unique<SimStream>(brokers_.scheduler, *life_, socket));
}

void SimGateway::authenticate(Credentials, std::function<void(Verdict)> done) {
  life_->after(100us, [done] { done(std::make_shared<const User>(User::anonymous())); });
}

const Stats& SimGateway::stats() {
  if (gateway_) core().update_stats();
  return stats_;
}

}  // namespace tanist::mqtt::sim
