#include "tests/sim/random_run.hpp"

#include <algorithm>
#include <array>

#include "broker/node/verify.hpp"
#include "tests/sim/gateway_load.hpp"
#include "tests/sim/history_load.hpp"
#include "tests/sim/live_load.hpp"
#include "tests/sim/operator.hpp"
#include "tests/sim/pattern_load.hpp"
#include "tests/sim/rogue_client.hpp"
#include "tests/sim/work_load.hpp"

namespace tanist::sim {
namespace {

constexpr std::array topic_names{"a", "b", "hub"};
constexpr std::size_t most_clients = 12;

// What is slow to simulate comes in few seeds. The periods share no factor with the cluster's size.
bool has_large_messages(std::uint64_t seed) { return seed % 17 == 0; }
bool has_rogue(std::uint64_t seed) { return seed % 3 == 0; }
bool has_live_load(std::uint64_t seed) { return seed % 13 < 3; }
bool has_gateways(std::uint64_t seed) { return seed % 11 < 4; }
bool has_full_frames(std::uint64_t seed) { return seed % 99 == 0; }

bool changes_members(std::uint64_t seed) { return seed % 5 < 2; }
bool starts_at_level_one(std::uint64_t seed) { return seed % 7 < 2; }

SimOptions options_for(std::uint64_t seed, bool tracing, Load load) {
  constexpr std::array sizes{3U, 3U, 3U, 5U, 3U, 5U, 3U, 1U};
  const bool is_large = has_large_messages(seed) && load == Load::everything;
  return {.brokers = sizes.at(seed % sizes.size()),
          .seed = seed,
          .limits = {.max_message_bytes = is_large ? 1_MiB : 1_KiB,
                     .session_timeout = 2s,
                     .max_lane_offsets = 1 + seed % 4,
                     .slice_topics = 2 + seed % 11 / 5,
                     .relay_reserve = 4U << seed % 6,
                     .relay_topic_bytes = 2_KiB,
                     .relay_pool_bytes = 4_KiB},
          .disk_budget = (is_large ? 1_MiB : 32_KiB) << (seed / sizes.size() % 3),
          .max_delivery_bytes = is_large ? 300_KiB : 512,
          .tracing = tracing,
          .level = starts_at_level_one(seed) ? Level::one : highest_level};
}

class RandomRun {
 public:
  RandomRun(std::uint64_t seed, bool tracing, Load load)
      : seed_(seed),
        has_everything_(load == Load::everything),
        has_jobs_(load != Load::live),
        has_live_(load == Load::live || (has_everything_ && has_live_load(seed))),
        cluster_(options_for(seed, tracing, load)) {}

  RunSummary run() {
    const std::uint64_t steps = has_everything_ ? 600 : 120;
    const std::uint64_t fault_percent = (has_everything_ ? 1 : 2) * (2 + below(10));
    const std::uint64_t spared_step = below(steps);
    for (int client = 0; client < 3; ++client) add_client();
    for (std::uint64_t step = 0; step < steps; ++step) {
      if (has_everything_) {
        work();
        patterns_.work();
        history_.work();
        if (has_gateways(seed_)) gateways_.work();
        if (has_rogue(seed_) && world_.scheduler.chance(25)) rogue_.work();
      }
      if (has_jobs_ && world_.scheduler.chance(has_everything_ ? 12 : 60)) jobs_.work();
      if (has_live_) live_.work();
      operator_.work();
      if (world_.scheduler.chance(fault_percent)) strike();
      if (step == spared_step) require_majority_to_serve();
      cluster_.run_for(
          world_.scheduler.random().between(0ms, world_.scheduler.chance(5) ? 300ms : 10ms));
    }
    world_.trace("healing");
    faults_.end();
    rogue_.leave();
    cluster_.heal();
    cluster_.run_for(100ms);  // For the leader to hear that the disks have room.
    require_progress();

    RunSummary summary{0, world_.checker.epochs_led(), world_.installs,
                       world_.scheduler.now().time_since_epoch().count(), world_.checker.changes()};
    for (const char* topic : topic_names) summary.messages += world_.checker.messages(topic).size();
    summary.jobs = jobs_.count_settled();
    summary.relayed = world_.checker.relays.count_delivered();
    return summary;
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return world_.scheduler.random().below(bound); }
  auto& any_of(auto& items) { return items[below(items.size())]; }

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
    if (cluster_.clients().size() >= most_clients) return;
    SimClient& client = cluster_.add_client();
    if (world_.scheduler.chance(20)) client.release = Level::one;
    if (!has_everything_) return;
    open_publisher(client);
    open_publisher(client);
    const wire::Start start{
        world_.scheduler.chance(20) ? wire::StartKind::key : wire::StartKind::last,
        below(2) * below(1000), 0};
    client.subscriptions().at(client.subscribe(any_of(topic_names), start)).pace = 5ms;
    patterns_.equip(client);
  }

  /// A few are above the limit.
  std::size_t any_size() {
    if (!world_.scheduler.chance(2)) return below(30);
    return below(has_large_messages(seed_) ? std::size_t{1500} << below(11) : 1500);
  }

  void work() {
    const std::size_t chosen = below(speakers_.size());
    const SimCluster::Speaker speaker = speakers_[chosen];
    if (!speaker.client.is_awake() || speaker.state().ended || closed_.contains(chosen)) return;
    for (std::uint64_t burst = 1 + below(6); burst > 0; --burst) {
      speaker.client.publish(speaker.id,
                             fmt::format("m{}{}", ++messages_, std::string(any_size(), '.')), {},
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
    const std::uint64_t kind = below(20);
    if (kind > (has_everything_ ? 2 : 6)) return faults_.strike();
    world_.trace("fault: {}", kind == 0 ? "administer a topic" : "upset a client");
    kind == 0 ? administer() : upset_client();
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

  void upset_client() {
    SimClient& client = any_of(cluster_.clients());
    const std::uint64_t how = below(4);
    if (how == 0 && cluster_.clients().size() < most_clients) {
      client.kill();
      add_client();
    } else if (how == 1) {
      client.freeze();
      faults_.later([&client] { client.thaw(); });
    } else {
      client.lose_connection();
    }
  }

  /// Whatever is wrong with a minority, and for however long, the others commit and answer.
  void require_majority_to_serve() {
    world_.trace("a majority is spared");
    if (faults_.spare_a_majority()) {
      SimClient& client = cluster_.add_client();
      const SimCluster::Speaker probe{client, client.open_publisher(terms("probe/1", "probe"))};
      const std::size_t size = has_large_messages(seed_) && has_everything_ ? 400_KiB : 1000;
      const Instant deadline = world_.scheduler.now() + 30s;
      client.ask(wire::AskStatus{});
      // It keeps publishing, since entries pass for heartbeats.
      for (bool has_committed = false; !has_committed || client.has_questions();) {
        require(world_.scheduler.now() < deadline,
                "no progress: a healthy majority does not serve");
        const std::string payload = fmt::format("{:<{}}", ++messages_, has_committed ? 1 : size);
        has_committed |= cluster_.publish(probe, payload) == client::PublishOutcome::committed;
        cluster_.run_for(100ms);
      }
      client.kill();
    }
    world_.trace("the minority is healed");
    cluster_.heal();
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
    operator_.require_progress();
    cluster_.run_until_stable();
    cluster_.run_until("every message to be settled and delivered",
                       [this] { return clients_are_done(); });
    if (has_jobs_) jobs_.require_progress();
    if (has_live_) live_.require_progress();
    if (!has_everything_) return;
    if (has_gateways(seed_)) gateways_.require_progress();
    patterns_.require_progress();
    require(cluster_.publish(cluster_.claim(terms("last", "last")), "the end") ==
                client::PublishOutcome::committed,
            "no progress: the last message was not committed");
    for (SimClient& client : cluster_.clients()) client.kill();
    cluster_.run_until_stable();
    cluster_.run_for(6s);  // For messages to grow too old, and for the scrub to go round.
    cluster_.run_until_stable();
    for (const char* topic : topic_names) {
      require(cluster_.read_all(topic) == world_.checker.kept_messages(topic),
              "P1: {} has lost history", topic);
      history_.require_exact_seek(topic);
    }
    for (SimBroker* member : cluster_.members()) {
      SimBroker& broker = *member;
      if (faults_.may_have_rot(broker)) continue;
      const std::vector<std::string> damage = node::verify_folder(broker.disk())->damage;
      require(damage.empty(), "P1: on broker {}, {}", broker.id(), damage.empty() ? "" : damage[0]);
    }
  }

  std::uint64_t seed_;
  bool has_everything_;
  bool has_jobs_;
  bool has_live_;
  SimCluster cluster_;
  World& world_ = cluster_.world();
  PatternLoad patterns_{cluster_, {topic_names.begin(), topic_names.end()}};
  HistoryLoad history_{cluster_};
  GatewayLoad gateways_{cluster_};
  WorkLoad jobs_{cluster_};
  LiveLoad live_{cluster_};
  std::vector<SimCluster::Speaker> speakers_;
  std::set<std::size_t> closed_;
  std::uint64_t messages_ = 0;
  std::size_t fewest_voters_ =
      std::min<std::size_t>(cluster_.brokers().size(), changes_members(seed_) ? 3 : 5);
  Faults faults_{cluster_, fewest_voters_, changes_members(seed_)};
  Operator operator_{cluster_, faults_, fewest_voters_, changes_members(seed_)};
  RogueClient rogue_{cluster_, has_full_frames(seed_) ? 2 : 0};
};

}  // namespace

RunSummary run_seed(std::uint64_t seed, bool tracing, Load load) {
  return RandomRun(seed, tracing, load).run();
}

}  // namespace tanist::sim
