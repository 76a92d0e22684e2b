#include "tests/sim/random_run.hpp"

#include <algorithm>
#include <array>

#include "broker/node/verify.hpp"
#include "tests/sim/pattern_load.hpp"

namespace tanist::sim {
namespace {

constexpr std::array topic_names{"a", "b", "hub"};
constexpr int steps = 600;
constexpr std::size_t most_clients = 12;

SimOptions options_for(std::uint64_t seed, bool tracing) {
  constexpr std::array sizes{3U, 3U, 3U, 5U, 3U, 5U, 3U, 1U};
  return {.brokers = sizes.at(seed % sizes.size()),
          .seed = seed,
          .limits = {.max_message_bytes = 1_KiB, .session_timeout = 2s},
          .disk_budget = 32_KiB << (seed / sizes.size() % 3),
          .tracing = tracing};
}

class RandomRun {
 public:
  RandomRun(std::uint64_t seed, bool tracing) : cluster_(options_for(seed, tracing)) {}

  RunSummary run() {
    const std::uint64_t fault_percent = 2 + below(10);
    for (int client = 0; client < 3; ++client) add_client();
    for (int step = 0; step < steps; ++step) {
      work();
      patterns_.work();
      if (world_.scheduler.chance(fault_percent)) strike();
      cluster_.run_for(
          world_.scheduler.random().between(0ms, world_.scheduler.chance(5) ? 300ms : 10ms));
    }
    world_.trace("healing");
    healed_ = true;
    cluster_.heal();
    cluster_.run_for(100ms);  // For the leader to hear that the disks have room.
    require_progress();

    RunSummary summary{0, world_.checker.epochs_led(), world_.installs,
                       world_.scheduler.now().time_since_epoch().count()};
    for (const char* topic : topic_names) summary.messages += world_.checker.messages(topic).size();
    return summary;
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return world_.scheduler.random().below(bound); }
  auto& any_of(auto& items) { return items[below(items.size())]; }

  /// Faults aim at the leader more often than at the others.
  SimBroker& victim() {
    auto& brokers = cluster_.brokers();
    return world_.scheduler.chance(50)
               ? *std::ranges::max_element(brokers, {}, &SimBroker::led_epoch)
               : any_of(brokers);
  }

  Host any_host() {
    if (world_.scheduler.chance(15)) return zookeeper_host;
    return world_.scheduler.chance(30) ? any_of(cluster_.clients()).host()
                                       : any_of(cluster_.brokers()).host();
  }

  void later(const std::function<void()>& repair) {
    const Duration delay =
        world_.scheduler.random().between(1ms, world_.scheduler.chance(20) ? 3s : 600ms);
    world_.scheduler.at(world_.scheduler.now() + delay,
                        [this, repair] { healed_ ? void() : repair(); });
  }

  void open_publisher(SimClient& client) {
    const std::string topic = any_of(topic_names);
    const bool shared = world_.scheduler.chance(topic == "hub" ? 90 : 5);
    client::Outbox::Options options{
        {topic, fmt::format("p{}", speakers_.size()), static_cast<int>(below(3)),
         shared ? wire::ClaimKind::shared : wire::ClaimKind::exclusive,
         world_.scheduler.random().between(100ms, 1s)},
        world_.scheduler.chance(30) ? 300ms : 20s};
    if (!shared && world_.scheduler.chance(20))
      options.terms.deadline = world_.scheduler.random().between(10ms, 500ms);
    if (world_.scheduler.chance(15)) options.shed_above_bytes = 2_KiB;
    speakers_.push_back({client, client.claim(options)});
  }

  void add_client() {
    if (cluster_.clients().size() == most_clients) return;
    SimClient& client = cluster_.add_client();
    open_publisher(client);
    open_publisher(client);
    const wire::Start start{
        world_.scheduler.chance(20) ? wire::StartKind::key : wire::StartKind::last,
        below(2) * below(1000), 0};
    client.subscriptions().at(client.subscribe(any_of(topic_names), start)).pace = 5ms;
    patterns_.equip(client);
  }

  void work() {
    const std::size_t chosen = below(speakers_.size());
    const SimCluster::Speaker speaker = speakers_[chosen];
    if (!speaker.client.is_awake() || speaker.state().ended || closed_.contains(chosen)) return;
    for (std::uint64_t burst = 1 + below(6); burst > 0; --burst) {
      const std::size_t padding = world_.scheduler.chance(2) ? below(1500) : below(30);
      speaker.client.publish(speaker.id,
                             fmt::format("m{}{}", ++messages_, std::string(padding, '.')), {},
                             world_.scheduler.chance(5));
    }
    if (world_.scheduler.chance(2))
      speaker.client.ask(wire::AskSetStrength{speaker.id, "", "", static_cast<int>(below(3))});
    if (!world_.scheduler.chance(2)) return;
    closed_.insert(chosen);
    speaker.client.close(speaker.id);
    open_publisher(speaker.client);
  }

  void strike() {
    using Fault = void (RandomRun::*)();
    static constexpr std::array<std::pair<const char*, Fault>, 17> faults{{
        {"kill a broker", &RandomRun::kill_broker},
        {"cut a broker's power", &RandomRun::cut_power},
        {"cut all power", &RandomRun::cut_all_power},
        {"wipe a broker", &RandomRun::wipe_broker},
        {"flip a bit", &RandomRun::flip_bit},
        {"fill a disk", &RandomRun::fill_disk},
        {"fail a sync", &RandomRun::fail_sync},
        {"stall a disk", &RandomRun::stall_disk},
        {"administer a topic", &RandomRun::administer},
        {"freeze a broker", &RandomRun::freeze_broker},
        {"hand over", &RandomRun::hand_over},
        {"cut a link one way", &RandomRun::cut_link},
        {"isolate a broker", &RandomRun::isolate_broker},
        {"change the weather", &RandomRun::change_weather},
        {"upset ZooKeeper", &RandomRun::upset_zookeeper},
        {"upset a client", &RandomRun::upset_client},
        {"upset a client", &RandomRun::upset_client},
    }};
    const auto& [name, fault] = any_of(faults);
    world_.trace("fault: {}", name);
    (this->*fault)();
  }

  void restart_later(SimBroker& broker) {
    world_.trace("broker {} is down", broker.id());
    later([&broker] { broker.start(); });
  }

  void kill_broker() {
    SimBroker& broker = victim();
    broker.kill();
    restart_later(broker);
  }

  void cut_power() {
    SimBroker& broker = victim();
    broker.cut_power();
    restart_later(broker);
  }

  void cut_all_power() {
    for (SimBroker& broker : cluster_.brokers()) {
      broker.cut_power();
      restart_later(broker);
    }
  }

  /// The promises hold while only a minority has lost data, so one broker goes at a time. Rot can
  /// lie unnoticed for long, so once it has set in, that broker stays the only one.
  SimBroker* loser_of_data() {
    if (cluster_.brokers().size() == 1) return nullptr;
    const bool all_well = std::ranges::all_of(cluster_.brokers(), [this](SimBroker& broker) {
      return &broker == rotten_ || !broker.may_be_recovering();
    });
    if (!all_well) return nullptr;
    return rotten_ != nullptr ? rotten_ : &victim();
  }

  void wipe_broker() {
    SimBroker* broker = loser_of_data();
    if (broker == nullptr) return;
    broker->kill();
    broker->wipe();
    rotten_ = nullptr;
    restart_later(*broker);
  }

  void flip_bit() {
    SimBroker* broker = loser_of_data();
    if (broker == nullptr) return;
    const std::vector<std::string> files = *broker->disk().list();
    const std::string& file = any_of(files);
    // The mark alone tells damage at the log's end from a torn tail, and after a power cut it may
    // lag.
    if (storage::first_index_of(file) && !is_marked_synced(*broker, file)) return;
    world_.trace("rot in {} of broker {}", file, broker->id());
    broker->disk().flip_bit(file, below(8 * broker->disk().size_of(file) + 1));
    rotten_ = broker;
  }

  static bool is_marked_synced(SimBroker& broker, const std::string& segment) {
    const std::vector<std::string> files = *broker.disk().list();
    return std::ranges::any_of(files, [&](const std::string& file) {
      return storage::first_index_of(file) > storage::first_index_of(segment);
    });
  }

  void fill_disk() {
    SimBroker& broker = victim();
    world_.scheduler.chance(50) ? broker.disk().set_full(true) : broker.set_room(false);
    later([&broker] {
      broker.disk().set_full(false);
      broker.set_room(true);
    });
  }

  void fail_sync() { victim().disk().fail_next_sync(true); }

  void stall_disk() {
    SimBroker& broker = victim();
    broker.stall_disk(true);
    later([&broker] { broker.stall_disk(false); });
  }

  void administer() {
    SimClient& client = any_of(cluster_.clients());
    const std::string topic = any_of(topic_names);
    if (!client.is_awake()) return;
    if (world_.scheduler.chance(25))
      return client.ask(wire::AskDelete{topic, world_.checker.generation_of(topic)});
    const auto sometimes = [this](std::uint64_t bound) {
      return world_.scheduler.chance(30) ? below(bound) : wire::Retention::unlimited;
    };
    client.ask(
        wire::AskSetRetention{topic, {sometimes(200), sometimes(8_KiB), sometimes(5'000'000)}});
  }

  void freeze_broker() {
    SimBroker& broker = victim();
    broker.freeze();
    later([&broker] { broker.thaw(); });
  }

  void hand_over() { victim().hand_over(); }

  void cut_link() {
    const std::pair link{victim().host(), any_host()};
    const auto cut = world_.scheduler.chance(50) ? link : std::pair(link.second, link.first);
    world_.cuts.insert(cut);
    later([this, cut] { world_.cuts.erase(cut); });
  }

  void isolate_broker() {
    const Host host = victim().host();
    for (const SimBroker& other : cluster_.brokers()) cluster_.cut(host, other.host());
    later([this, host] {
      std::erase_if(world_.cuts,
                    [host](auto cut) { return cut.first == host || cut.second == host; });
    });
  }

  void change_weather() {
    world_.weather = {.slowest_packet = 1ms * (1U << below(7)),
                      .slowest_disk = 1ms * (1U << below(8)),
                      .peer_loss_percent = below(2) * below(20),
                      .zookeeper_reply_loss_percent = below(2) * below(50)};
  }

  void upset_zookeeper() {
    world_.weather.zookeeper_is_up = false;
    const FakeZooKeeper backup = world_.scheduler.chance(50) ? FakeZooKeeper() : world_.zookeeper;
    later([this] { world_.weather.zookeeper_is_up = true; });
    if (world_.scheduler.chance(50)) later([this, backup] { world_.zookeeper = backup; });
  }

  void upset_client() {
    SimClient& client = any_of(cluster_.clients());
    const std::uint64_t how = below(4);
    if (how == 0 && cluster_.clients().size() < most_clients) {
      client.kill();
      add_client();
    } else if (how == 1) {
      client.freeze();
      later([&client] { client.thaw(); });
    } else {
      client.lose_connection();
    }
  }

  bool clients_are_done() {
    for (SimClient& client : cluster_.clients()) {
      if (!client.is_running()) continue;
      if (client.has_questions()) return false;
      for (const auto& [id, publisher] : client.publishers()) {
        if (!publisher.unsettled.empty() || (!publisher.owns && !publisher.ended)) return false;
      }
      if (!patterns_.is_done(client)) return false;
    }
    return std::ranges::all_of(closed_, [this](std::size_t closed) {
      return !speakers_[closed].client.is_running() || speakers_[closed].state().ended;
    });
  }

  void require_progress() {
    cluster_.run_until_stable();
    cluster_.run_until("every message to be settled and delivered",
                       [this] { return clients_are_done(); });
    patterns_.require_progress();
    require(cluster_.publish(cluster_.claim(terms("last", "last")), "the end") ==
                client::Fate::committed,
            "no progress: the last message was not committed");
    cluster_.run_until_stable();
    cluster_.run_for(6s);  // For messages to grow too old, and for the scrub to go round.
    cluster_.run_until_stable();
    for (const char* topic : topic_names) {
      require(cluster_.read_all(topic) == world_.checker.kept_messages(topic),
              "P1: {} has lost history", topic);
    }
    for (SimBroker& broker : cluster_.brokers()) {
      const std::vector<std::string> damage = node::verify_folder(broker.disk())->damage;
      require(damage.empty() || &broker == rotten_, "P1: on broker {}, {}", broker.id(),
              damage.empty() ? "" : damage[0]);
    }
  }

  SimCluster cluster_;
  World& world_ = cluster_.world();
  PatternLoad patterns_{cluster_, {topic_names.begin(), topic_names.end()}};
  std::vector<SimCluster::Speaker> speakers_;
  std::set<std::size_t> closed_;
  std::uint64_t messages_ = 0;
  SimBroker* rotten_ = nullptr;
  bool healed_ = false;
};

}  // namespace

RunSummary run_seed(std::uint64_t seed, bool tracing) { return RandomRun(seed, tracing).run(); }

}  // namespace tanist::sim
