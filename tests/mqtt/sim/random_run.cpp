#include "tests/mqtt/sim/random_run.hpp"

#include "tests/mqtt/sim/checker.hpp"
#include "tests/mqtt/sim/device.hpp"

namespace tanist::mqtt::sim {
namespace {

class Run {
 public:
  explicit Run(std::uint64_t seed) : scheduler_(seed) {
    brokers_.on_stored = [this](const ApplicationMessage& message) { checker_.on_stored(message); };
    for (int count = 0; count < 3; ++count) {
      gateways_
          .emplace_back(
              brokers_,
              [this](Offset next, const SessionTable& table) { checker_.on_table(next, table); })
          .start();
    }
  }

  RunSummary run() {
    add_devices();
    await("the clients to connect", [this] { return are_all(&Device::is_ready); });
    brokers_.failure_percent = scheduler_.random().below(6);
    while (scheduler_.now() < Instant(20s)) step();
    heal();
    await_messages();
    // No reconnection or later message now sets going what has been left waiting.
    for (int round = 0; round < 10; ++round) {
      publish_burst();
      await_messages();
    }
    check_wills();
    return summarise();
  }

 private:
  void pass(Duration time) {
    scheduler_.run_until([] { return false; }, time);
  }

  void await(std::string_view what, const std::function<bool()>& is_done) {
    for (const Instant end = scheduler_.now() + 1min; !is_done(); pass(100ms)) {
      Checker::require(scheduler_.now() < end,
                       fmt::format("waited in vain for {}; {}", what, owed().value_or("")));
    }
  }

  void await_messages() {
    await("every message to arrive", [this] { return are_all(&Device::is_idle) && !owed(); });
  }

  auto& any_of(auto& all) { return all[scheduler_.random().below(all.size())]; }
  bool are_all(bool (Device::*is)() const) const { return std::ranges::all_of(devices_, is); }

  void add(const std::string& id, bool is_persistent, Device::Settings settings) {
    using mqtt_client::Version;
    settings.connect = {
        .client_id = id,
        .version = scheduler_.chance(50) ? Version::v5 : Version::v311,
        .persistent = is_persistent,
        .receive_maximum = static_cast<std::uint16_t>(2 + scheduler_.random().below(30)),
        .will_topic = scheduler_.chance(50) || devices_.size() < 2 ? "wills" : ""};
    if (!settings.on_acknowledged)
      settings.on_acknowledged = [this](const auto& payload) { checker_.on_acknowledged(payload); };
    const auto pick = [this] {
      SimGateway& gateway = any_of(gateways_);
      return gateway.is_up() ? &gateway : nullptr;
    };
    devices_.emplace_back(scheduler_, pick, std::move(settings));
  }

  void add_reader(const std::string& id, const std::string& reader,
                  std::vector<std::pair<std::string, int>> filters) {
    add(id, true,
        {.filters = std::move(filters), .on_message = [this, reader](const auto& message) {
           checker_.on_delivered(reader, std::string(message.payload), message.qos);
         }});
  }

  void add_devices() {
    add("a", true, {.publishes{.topic = "plant/a", .qos = 2}});
    add("b", true, {.publishes{.topic = "plant/a", .qos = 2}});
    add("c", true, {.publishes{.topic = "plant/c", .qos = 1}});
    add_reader("all", "all", {{"plant/#", 2}});
    add_reader("overlapping", "overlapping", {{"plant/a", 0}, {"+/a", 1}, {"plant/+", 2}});
    for (const char* id : {"worker 1", "worker 2"}) add_reader(id, share_, {{share_, 2}});
    add("setter", true,
        {.publishes{.topic = "state", .qos = 2, .retain = true},
         .on_acknowledged = [this](const auto& payload) { retained_.on_acknowledged(payload); }});
    add("watcher", false,
        {.filters = {{"state", 1}},
         .on_message =
             [this](const auto& one) { retained_.on_delivered(std::string(one.payload)); },
         .on_subscribing = [this] { retained_.on_subscribing(); }});
  }

  /// In bursts, so that many packets are under way when a fault strikes.
  void publish_burst() {
    for (std::uint64_t left = scheduler_.random().below(20); left > 0; --left)
      any_of(devices_).publish();
  }

  void step() {
    publish_burst();
    pass(scheduler_.random().between(0ms, 15ms));
    if (scheduler_.chance(40)) any_of(devices_).reconnect(scheduler_.chance(50));
    if (scheduler_.chance(12)) strike(any_of(gateways_));
    if (scheduler_.chance(3))
      brokers_.out_until = scheduler_.now() + scheduler_.random().between(0s, 2s);
    if (scheduler_.chance(50)) pass(scheduler_.random().between(0ms, 300ms));
  }

  void strike(SimGateway& gateway) {
    if (!gateway.is_up()) return;
    const bool kills = scheduler_.chance(50);
    kills ? gateway.kill() : gateway.freeze();
    healed_at_ = std::max(healed_at_, scheduler_.now() + 8s);
    scheduler_.at(
        scheduler_.now() + scheduler_.random().between(0s, scheduler_.chance(25) ? 8s : 1s),
        [&gateway, kills] { kills ? gateway.start() : gateway.thaw(); });
  }

  void heal() {
    brokers_.failure_percent = 0;
    pass(std::max(healed_at_ - scheduler_.now(), Duration(0)) + 6s);
  }

  std::optional<std::string> owed() {
    for (const std::string& reader : {std::string("all"), std::string("overlapping"), share_}) {
      if (const auto payload = checker_.owed_to(reader, "plant/#"))
        return fmt::format("M4: {} lacks {}", reader, *payload);
    }
    if (!retained_.is_up_to_date()) return "M5: the watcher lacks the last value";
    return std::nullopt;
  }

  /// One client says goodbye, and another dies with all the gateways.
  void check_wills() {
    devices_[0].leave(true);
    pass(1s);
    devices_[1].leave(false);
    for (SimGateway& gateway : gateways_) gateway.start();
    await("the clients to return", [this] {
      return std::all_of(devices_.begin() + 2, devices_.end(), std::mem_fn(&Device::is_idle));
    });
    await("a dead client's will", [this] { return checker_.is_stored(devices_[1].will()); });
    Checker::require(!checker_.is_stored(devices_[0].will()), "a DISCONNECT has left a will");
    pass(2s);
  }

  RunSummary summarise() {
    RunSummary summary{.messages = checker_.stored(), .trimmed_records = brokers_.journal_begins};
    std::uint64_t open = 0;
    for (SimGateway& gateway : gateways_) {
      const Stats& stats = gateway.stats();
      Checker::require(stats.waiting_bytes + stats.in_flight_bytes == 0 && stats.gateways == 3,
                       "something is left over");
      open += stats.connections;
      summary.connections += stats.connects;
      summary.restarts += stats.restarts;
    }
    Checker::require(open == devices_.size() - 2, "M2: a client has several connections");
    return summary;
  }

  const std::string share_ = "$share/g/plant/#";
  Scheduler scheduler_;
  FakeBrokers brokers_{scheduler_};
  Checker checker_;
  RetainedChecker retained_;
  std::deque<SimGateway> gateways_;
  std::deque<Device> devices_;
  Instant healed_at_{};
};

}  // namespace

RunSummary run_seed(std::uint64_t seed) { return Run(seed).run(); }

}  // namespace tanist::mqtt::sim
