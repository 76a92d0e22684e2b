#include "tests/sim/live_load.hpp"

#include <algorithm>

namespace tanist::sim {
namespace {

constexpr Host first_host = 300;
constexpr std::size_t most_readers = 5;
constexpr std::size_t most_publishers = 12;
constexpr std::size_t publishers_at_once = 5;

// The second is mostly shared, the third is stored, and the fourth changes its kind.
constexpr std::array live_topics{"live/camera", "live/crowd", "live/stored", "live/either"};

}  // namespace

SimClient& LiveLoad::add_client(std::optional<BrokerId> read_from) {
  return clients_.emplace_back(world_, first_host + static_cast<Host>(clients_.size()), read_from);
}

void LiveLoad::add_publisher() {
  const std::size_t topic = chance(40) ? 0 : below(live_topics.size());
  wire::ClaimTerms claim =
      terms(live_topics.at(topic), fmt::format("l{}", ++publishers_), static_cast<int>(below(3)));
  if (topic == 1 && chance(80)) claim.kind = wire::ClaimKind::shared;
  if (topic < 2 || (topic == 3 && chance(60))) claim.relay = true;
  if (!claim.is_shared() && chance(15)) claim.deadline = 200ms;
  SimClient& client = add_client();
  speakers_.push_back({client, client.open_publisher(claim, claim.relays() ? claim.lease : 20s)});
}

void LiveLoad::add_reader() {
  ++readers_;
  const std::vector<BrokerId> members = world_.checker.configuration.members();
  const std::uint64_t how = below(5);
  SimClient& client = how == 0   ? add_client()
                      : how == 1 ? add_client(members[below(members.size())])
                                 : add_client(BrokerId{});
  if (how == 0 && chance(50)) client.release = Level::one;
  const auto subscribe = [&](const wire::Interest& interest) {
    client.subscriptions().at(client.subscribe({interest, 1_KiB})).pace = chance(25) ? 50ms : 1ms;
  };
  subscribe({"live/#",
             {wire::StartKind::offset, 0, 0},
             chance(20),
             chance(60),
             how == 0 && chance(40) ? "passes-over" : ""});
  subscribe({live_topics.at(below(live_topics.size())), {wire::StartKind::last, below(2), 0}});
}

std::list<SimCluster::Speaker>::iterator LiveLoad::any_speaker() {
  return std::next(speakers_.begin(), static_cast<std::ptrdiff_t>(below(speakers_.size())));
}

void LiveLoad::publish(const SimCluster::Speaker& speaker) {
  if (!speaker.client.is_awake() || speaker.state().ended) return;
  const std::string padding(below(chance(3) ? 1200 : 20), '.');
  speaker.client.publish(speaker.id, fmt::format("v{}{}", ++messages_, padding));
}

void LiveLoad::upset(SimClient& client) {
  const std::uint64_t how = below(4);
  if (how == 0) {
    client.freeze();
    world_.scheduler.at(world_.scheduler.now() + world_.delay(2s), [&client] { client.thaw(); });
  } else if (how == 1) {
    cluster_.cut(client.host(), cluster_.brokers()[below(cluster_.brokers().size())].host());
  } else {
    client.lose_connection();
  }
}

void LiveLoad::work() {
  if (world_.checker.configuration.level == Level::one) return;
  if (readers_ < most_readers && chance(6)) add_reader();
  if (speakers_.size() < publishers_at_once && publishers_ < most_publishers && chance(20))
    add_publisher();
  if (speakers_.empty()) return;
  for (std::uint64_t burst = below(6); burst > 0; --burst) publish(*any_speaker());
  if (chance(2)) upset(clients_[below(clients_.size())]);

  const auto chosen = any_speaker();
  const SimCluster::Speaker speaker = *chosen;
  if (!chance(5) || !speaker.client.is_awake()) return;
  const std::string& topic = speaker.state().terms.topic;
  const std::uint64_t what = below(5);
  if (what == 0)
    return speaker.client.ask(wire::AskDelete{topic, world_.checker.generation_of(topic)});
  if (what == 1)
    return speaker.client.ask(wire::AskSetStrength{speaker.id, "", "", static_cast<int>(below(3))});
  what == 2 ? speaker.client.kill() : speaker.client.close(speaker.id);
  speakers_.erase(chosen);
}

bool LiveLoad::have_all_read(const std::string& topic, Offset end) {
  return std::ranges::all_of(clients_, [&](SimClient& client) {
    return std::ranges::all_of(client.subscriptions(), [&](auto& one) {
      const wire::Interest& interest = one.second.options.interest;
      return !interest.durable.empty() || !matches(interest.pattern, topic) ||
             (one.second.next && one.second.positions[topic] == end);
    });
  });
}

void LiveLoad::require_progress() {
  if (world_.checker.configuration.level == Level::one) return;
  for (const SimCluster::Speaker& speaker : speakers_) {
    speaker.client.thaw();
    speaker.client.close(speaker.id);
  }
  cluster_.run_until("the live publishers to end", [&] {
    return std::ranges::all_of(speakers_, [](const auto& one) { return one.state().ended; });
  });
  wire::ClaimTerms claim = terms("live/last", "last");
  claim.relay = true;
  SimClient& client = add_client();
  const SimCluster::Speaker last{client, client.open_publisher(claim)};
  SimClient& reader = add_client(BrokerId{});
  const auto& latest = reader.subscriptions().at(reader.subscribe("live/last", from_new));
  cluster_.run_until("a reader", [&] { return latest.next.has_value(); });
  require(cluster_.publish(last, "the last sample") == client::PublishOutcome::committed,
          "no progress: the last sample was not relayed");

  cluster_.run_until("every reader to reach the end of every topic", [&] {
    return have_all_read("live/last", Offset{1}) &&
           have_all_read("live/stored", Offset{world_.checker.messages("live/stored").size()});
  });
  require(latest.received.size() == 1, "a reader that keeps up has missed a relayed message");
  for (SimClient& each : clients_) each.kill();
}

}  // namespace tanist::sim
