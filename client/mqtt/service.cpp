#include "client/mqtt/service.hpp"

#include "client/mqtt/cluster/live_cluster.hpp"
#include "client/mqtt/core/gateway.hpp"

namespace tanist::mqtt {
namespace {

constexpr Duration restart_delay = 500ms;

/// Whether trying again cannot help.
bool is_final(const Exception& error) {
  using enum Exception::Kind;
  return error.kind() == invalid || error.kind() == rejected || error.kind() == forbidden;
}

}  // namespace

class Service::Impl {
 public:
  Impl(transport::Loop& loop, ServiceSettings settings, Authenticator& users, Handlers handlers)
      : loop_(loop),
        settings_(std::move(settings)),
        users_(users),
        handlers_(std::move(handlers)),
        timer_(loop) {
    timer_.after(0s, [this] { start(); });
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { stop({Reason::server_shutting_down, "the gateway is stopping"}); }

  /// Null while it has none. Otherwise that has been told the time.
  Gateway* gateway() {
    if (gateway_) gateway_->set_time(clock_.advance(steady_now()));
    return gateway_.get();
  }

  Stats stats() {
    if (gateway_) gateway()->update_stats();
    return stats_;
  }

 private:
  void start() {
    try {
      cluster_ = std::make_unique<LiveCluster>(
          loop_, settings_.zookeeper, settings_.client, stats_,
          LiveCluster::Handlers{
              std::bind_front(&Impl::on_loaded, this),
              [this](std::string_view bytes, const Place& at) { gateway_->on_record(bytes, at); },
              [this] { gateway_->on_append_failed(); },
              [this](const Exception& error) {
                timer_.after(0s, [this, error] { restart(error); });
              },
              handlers_.warn});
    } catch (const Exception& error) {
      restart(error);
    }
  }

  void on_loaded(Checkpoint checkpoint, std::size_t max_message_bytes) {
    Limits limits = settings_.limits;
    limits.max_packet_bytes =
        std::min(limits.max_packet_bytes, max_message_bytes - 1_KiB - record_overhead_bytes);
    if (!has_served_ && limits.max_packet_bytes < settings_.limits.max_packet_bytes) {
      handlers_.warn(fmt::format("--max-packet is lowered to {}, to fit the brokers' --max-message",
                                 format_size(limits.max_packet_bytes)));
    }
    const auto request_run = [this] {
      loop_.post([this, alive = std::weak_ptr(gateway_)] {
        if (!alive.expired()) run();
      });
    };
    gateway_ = std::make_shared<Gateway>(
        Gateway::Settings{limits, settings_.relayed, fresh_random(), request_run, handlers_.warn},
        *cluster_, users_, stats_, std::move(checkpoint), clock_.advance(steady_now()));
    tick();
  }

  void run() {
    gateway()->run();
    if (gateway_->has_joined() && !std::exchange(has_served_, true)) handlers_.on_ready();
  }

  void tick() {
    gateway()->tick();
    if (const std::optional<std::string>& loss = gateway_->loss())
      return restart({Exception::Kind::unreachable, *loss});
    timer_.after(Gateway::tick_interval, [this] { tick(); });
  }

  void restart(const Exception& error) {
    const bool was_running = gateway_ != nullptr;
    stop({Reason::server_shutting_down, error.what()});
    const bool may_pass = has_served_ || error.kind() == Exception::Kind::lagging;
    if (!was_running && (is_final(error) || !may_pass)) return handlers_.on_failed(error);
    if (was_running) ++stats_.restarts;
    handlers_.warn(
        fmt::format("{}; {}", error.what(),
                    was_running ? "closing every connection, and starting again" : "trying again"));
    timer_.after(was_running ? 0s : restart_delay, [this] { start(); });
  }

  void stop(const Answer& answer) {
    if (gateway_) gateway_->shut_down(answer);
    gateway_.reset();
    cluster_.reset();
    stats_.is_serving = false;
    stats_.connections = stats_.claims = stats_.waiting_bytes = 0;
  }

  transport::Loop& loop_;
  ServiceSettings settings_;
  Authenticator& users_;
  Handlers handlers_;
  transport::Timer timer_;
  AwakeClock clock_{5 * Gateway::tick_interval};
  Stats stats_;
  bool has_served_ = false;
  std::unique_ptr<LiveCluster> cluster_;
  std::shared_ptr<Gateway> gateway_;
};

Service::Service(transport::Loop& loop, ServiceSettings settings, Authenticator& users,
                 Handlers handlers)
    : impl_(std::make_unique<Impl>(loop, std::move(settings), users, std::move(handlers))) {}

Service::~Service() = default;

void Service::accept(std::unique_ptr<Stream> stream) {
  if (Gateway* gateway = impl_->gateway()) gateway->accept(std::move(stream));
}

void Service::on_users_changed() {
  if (Gateway* gateway = impl_->gateway()) gateway->on_users_changed();
}

Stats Service::stats() const { return impl_->stats(); }

}  // namespace tanist::mqtt
