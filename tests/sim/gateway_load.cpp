#include "tests/sim/gateway_load.hpp"

#include <algorithm>

namespace tanist::sim {
namespace {

constexpr Host first_gateway_host = 400;
constexpr std::size_t most_rivals = 4;
constexpr std::size_t most_entry_readers = 3;

// The first is shared, and on the second one rival stands by. Those with no slash are other loads',
// which trim and delete them.
constexpr std::array gateway_topics{"once/shared", "once/ranked", "a", "b", "hub"};
constexpr std::array gateway_patterns{"once/+", "+", "b"};

}  // namespace

SimClient& GatewayLoad::add_client(std::optional<BrokerId> read_from) {
  return clients_.emplace_back(world_, first_gateway_host + static_cast<Host>(clients_.size()),
                               read_from);
}

void GatewayLoad::add_rival() {
  const std::size_t topic = rivals_.size() % 2;
  wire::ClaimTerms claim = terms(gateway_topics.at(topic), fmt::format("g{}", rivals_.size()),
                                 static_cast<int>(below(2)));
  if (topic == 0) claim.kind = wire::ClaimKind::shared;
  SimClient& client = add_client();
  rivals_.push_back({{client, client.open_publisher(claim, chance(30) ? 300ms : 20s)}});
}

void GatewayLoad::add_reader() {
  ++readers_;
  const std::uint64_t next = raw(world_.checker.last_committed()) + 1;
  const wire::Start start{wire::StartKind::entry, next - below(chance(50) ? next : 2), 0};
  SimClient& client = chance(30) ? add_client(BrokerId{}) : add_client();
  const HandleId id = client.subscribe(gateway_patterns.at(below(gateway_patterns.size())), start);
  client.subscriptions().at(id).pace = chance(25) ? 20ms : 1ms;
}

void GatewayLoad::publish(Rival& rival) {
  const auto& [client, id] = rival.speaker;
  if (!client.is_awake() || rival.speaker.state().ended) return;
  const std::uint64_t producer = below(rival.next.size());
  for (std::uint64_t burst = 1 + below(3); burst > 0; --burst)
    client.publish_once(id, {producer, rival.next.at(producer)++});
}

void GatewayLoad::upset(SimClient& client) {
  if (chance(50)) return client.lose_connection();
  client.freeze();
  world_.scheduler.at(world_.scheduler.now() + world_.delay(3s), [&client] { client.thaw(); });
}

void GatewayLoad::work() {
  if (rivals_.size() < most_rivals && chance(5)) add_rival();
  if (readers_ < most_entry_readers && world_.checker.configuration.level > Level::one && chance(1))
    add_reader();
  if (rivals_.empty()) return;
  if (chance(15)) publish(rivals_[below(rivals_.size())]);
  if (chance(2)) upset(clients_[below(clients_.size())]);
}

bool GatewayLoad::is_done(SimClient& client) {
  for (const auto& [id, publisher] : client.publishers()) {
    if (!publisher.unsettled.empty()) return false;
  }
  for (auto& [id, reader] : client.subscriptions()) {
    const wire::Interest& interest = reader.options.interest;
    const auto has_read = [&, &reader = reader](const std::string& topic) {
      return !matches(interest.pattern, topic) ||
             !world_.checker.keeps_since(topic, Index{interest.start.value}) ||
             (reader.positions.contains(topic) &&
              reader.positions.at(topic) == Offset{world_.checker.messages(topic).size()});
    };
    if (!reader.next || !std::ranges::all_of(gateway_topics, has_read)) return false;
  }
  return true;
}

void GatewayLoad::require_progress() {
  for (SimClient& client : clients_) client.thaw();
  // By now much of the history is indexed, and must be read to be searched.
  if (world_.checker.configuration.level > Level::one) add_reader();
  cluster_.run_until("the gateways' messages to be settled and delivered", [this] {
    return std::ranges::all_of(clients_, [this](SimClient& client) { return is_done(client); });
  });
  for (SimClient& client : clients_) client.kill();
}

}  // namespace tanist::sim
