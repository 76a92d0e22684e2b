#pragma once

#include <deque>

#include "tests/sim/sim_broker.hpp"
#include "tests/sim/sim_client.hpp"

namespace tanist::sim {

struct SimOptions {
  std::uint32_t brokers = 3;
  std::uint64_t seed = 1;
  topics::Limits limits{};
  std::size_t disk_budget = 64_KiB;
  std::size_t max_delivery_bytes = 512;
  bool tracing = false;
  Level level = highest_level;
};

/// Brokers and clients in one simulated world. Segments and caches are tiny, so that rare paths
/// run. Whatever waits throws `BrokenPromise` if it waits in vain.
class SimCluster {
 public:
  explicit SimCluster(const SimOptions& options = {});

  World& world() { return world_; }
  std::deque<SimBroker>& brokers() { return brokers_; }
  std::deque<SimClient>& clients() { return clients_; }
  SimClient& add_client();
  SimBroker& broker(BrokerId id) { return brokers_.at(raw(id) - 1); }

  /// As the committed log has them.
  std::vector<SimBroker*> members();

  /// Starts a broker with the next id, which waits to be added.
  SimBroker& start_newcomer();

  void run_for(Duration time);
  void run_until(std::string_view what, const std::function<bool()>& done);

  /// Waits until one broker that is awake serves, in the highest epoch that any leads.
  SimBroker& leader();
  std::vector<SimBroker*> followers();

  void cut(Host a, Host b);
  void isolate(Host host);

  /// Ends every fault, and starts every broker.
  void heal();

  /// Waits until every member can vote and has applied all that is committed, and none is joining.
  void run_until_stable();

  /// A publisher with a client of its own, once its claim is granted.
  struct Speaker {
    SimClient& client;
    HandleId id;
    const SimClient::Publisher& state() const { return client.publishers().at(id); }
  };
  Speaker claim(const wire::ClaimTerms& terms);
  client::PublishOutcome publish(const Speaker& speaker, const std::string& payload);
  client::PublishOutcome await_outcome(const Speaker& speaker, const std::string& payload);

  /// Asks again for as long as the answer is that the leader is busy.
  Result<> ask(const wire::Question& question);

  /// What is kept, as a new subscriber gets it.
  std::vector<std::string> read_all(const std::string& topic);

 private:
  World world_;
  node::Config config_;
  std::deque<SimBroker> brokers_;
  std::deque<SimClient> clients_;
};

inline wire::ClaimTerms terms(const std::string& topic, const std::string& name, int strength = 0) {
  return {topic, name, strength, wire::ClaimKind::exclusive, 1s};
}

constexpr wire::Start from_oldest{wire::StartKind::last, UINT64_MAX, 0};
constexpr wire::Start from_new{wire::StartKind::last, 0, 0};

}  // namespace tanist::sim
