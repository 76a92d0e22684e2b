#include <array>

#include "tests/bench/mqtt_client/gateway.hpp"
#include "tests/chaos/mqtt_traffic.hpp"
#include "tests/chaos/workload.hpp"

namespace tanist::deploy {
namespace {

/// Twice the silence after which the other gateways take one for dead.
constexpr Duration long_freeze = 10s;

/// Three real `tanist mqtt` processes, and clients that roam among them.
class MqttGateways : public Workload {
 public:
  explicit MqttGateways(const Context& context) : context_(context) {}

  Result<> start() override {
    Result<PortRange> reserved = reserve_ports();
    TRY(reserved);
    ports_ = std::move(*reserved);
    std::vector<int> ports;
    for (Slot& slot : slots_) slot.port = ports.emplace_back(ports_.base + int(ports.size()));
    TRY(revive());
    traffic_.emplace(ports, context_.random.nonzero());
    return await_progress();
  }

  Result<> disturb() override {
    Slot& slot = any_slot();
    if (slot.thaw_at) return {};
    TRY(check_running(slot));
    const std::uint64_t kind = context_.random.below(3);
    if (kind == 0) {
      ++freezes_;
      return context_.freeze(slot.gateway->process());
    }
    TRY(kind == 1 ? kill(slot) : terminate(slot));
    return revive();
  }

  Result<> strike_too(bool with_leader) override {
    const int kills_before = kills_;
    for (std::uint64_t more = 1 + context_.random.below(slots_.size()); more > 0; --more) {
      Slot& slot = any_slot();
      if (!slot.gateway) continue;
      TRY(check_running(slot));
      // Any run in which the leader is struck has at least one such kill.
      const bool must_kill = with_leader && kills_with_leader_ == 0;
      TRY(must_kill || context_.random.below(2) == 0 ? kill(slot) : freeze(slot));
    }
    if (with_leader) kills_with_leader_ += kills_ - kills_before;
    return {};
  }

  Result<> await_progress() override {
    TRY(revive());
    return explained(traffic_->await_progress(patience));
  }

  Result<> stop_publishing() override {
    for (Slot& slot : slots_) thaw(slot);
    TRY(await_progress());
    return explained(traffic_->finish_publishing(patience));
  }

  Result<> audit() override {
    Result<> delivered = traffic_->await_deliveries(patience);
    // They stop first, so that the topics have all that a gateway was still holding back.
    for (Slot& slot : slots_) TRY(check_running(slot));
    const std::string logs = recent_logs();
    for (Slot& slot : slots_) TRY(terminate(slot));

    MqttTraffic::Record record = traffic_->record();
    traffic_.reset();
    record.tallies.push_back(read_topics(record.feeds));
    if (report(record)) return delivered;
    fmt::print("{}", logs);
    return fail(Errc::refused, "a promise was broken");
  }

 private:
  struct Slot {
    int port = 0;
    std::optional<Gateway> gateway;  // Nothing while it is dead.
    std::optional<Instant> thaw_at;  // Only while it is frozen.
  };

  Slot& any_slot() { return slots_[context_.random.below(slots_.size())]; }

  static Result<> check_running(Slot& slot) {
    if (slot.gateway->process().is_running()) return {};
    return fail(Errc::refused, "a gateway has ended by itself: {}", slot.gateway->errors());
  }

  Result<> kill(Slot& slot) {
    ++kills_;
    TRY(slot.gateway->process().kill());
    slot.gateway.reset();
    slot.thaw_at.reset();
    return {};
  }

  static Result<> terminate(Slot& slot) {
    slot.gateway->process().signal(SIGTERM);
    if (slot.gateway->wait(patience) != 0)
      return fail(Errc::refused, "a gateway does not close: {}", slot.gateway->errors());
    slot.gateway.reset();
    return {};
  }

  /// Until the cluster is up again, or for some rounds more.
  Result<> freeze(Slot& slot) {
    if (slot.thaw_at) return {};
    ++freezes_;
    slot.thaw_at = steady_now() + (context_.random.below(2) == 0 ? long_freeze : 0s);
    return slot.gateway->process().pause();
  }

  static void thaw(Slot& slot) {
    if (std::exchange(slot.thaw_at, {})) slot.gateway->process().signal(SIGCONT);
  }

  /// Starts those that are dead, thaws those that are due, and leaves at least one that serves.
  Result<> revive() {
    for (Slot& slot : slots_) {
      if (slot.thaw_at && *slot.thaw_at <= steady_now()) thaw(slot);
      if (!slot.gateway) slot.gateway.emplace(context_.sandbox, slot.port);
    }
    if (std::ranges::all_of(slots_, [](const Slot& slot) { return slot.thaw_at.has_value(); }))
      thaw(any_slot());
    for (Slot& slot : slots_) {
      TRY(slot.gateway->await_ready(patience));
      TRY(check_running(slot));
    }
    return {};
  }

  MqttTally read_topics(const std::vector<MqttFeed>& feeds) const {
    MqttTally stored("the topics", 2, true);
    Client client = context_.connect();
    Subscription reader = client.subscribe("devices/#", {.start = Oldest{}});
    while (const auto message = reader.next_until_caught_up(2min))
      stored.note(feeds, message->topic(), message->payload());
    return stored;
  }

  /// Says whether every promise was kept.
  bool report(const MqttTraffic::Record& record) const {
    std::size_t acknowledged = 0;
    for (const MqttFeed& feed : record.feeds) acknowledged += feed.count;
    fmt::print(
        "mqtt: {} gateways killed, {} of them with the leader, and {} frozen; {} connections, {} "
        "messages acknowledged, {} packets sent again\n",
        kills_, kills_with_leader_, freezes_, record.connections, acknowledged, record.resent);
    bool is_clean = true;
    for (const MqttTally& tally : record.tallies) {
      const MqttTally::Findings found = tally.findings(record.feeds);
      fmt::print("mqtt, {}: {} lost, {} repeated at QoS 2, {} at QoS 1, {} out of order\n",
                 tally.name(), found.lost, found.repeated, found.duplicates, found.reordered);
      is_clean = is_clean && found.lost + found.repeated + found.reordered == 0;
    }
    return is_clean;
  }

  std::string recent_logs() const {
    std::string logs;
    for (const Slot& slot : slots_) {
      const std::string log = slot.gateway->errors();
      logs += fmt::format("--- the gateway on port {}\n{}", slot.port,
                          log.substr(log.size() - std::min<std::size_t>(log.size(), 4000)));
    }
    return logs;
  }

  /// Prints what there is to know about a failure. What is still on its way counts as lost.
  Result<> explained(Result<> outcome) const {
    if (outcome) return outcome;
    report(traffic_->record());
    fmt::print("{}", recent_logs());
    return outcome;
  }

  const Context& context_;
  PortRange ports_;
  std::array<Slot, 3> slots_;
  std::optional<MqttTraffic> traffic_;
  int kills_ = 0;
  int kills_with_leader_ = 0;
  int freezes_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_mqtt_gateways(const Context& context) {
  return std::make_unique<MqttGateways>(context);
}

}  // namespace tanist::deploy
