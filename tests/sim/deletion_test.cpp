#include "tests/matchers.hpp"
#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

/// Subscribers that are away while a topic is deleted, and while every broker restarts.
class Deletion : public testing::Test {
 protected:
  void publish(const std::string& topic, int messages) {
    const SimCluster::Speaker speaker = cluster.claim(terms(topic, "p"));
    for (; messages > 0; --messages) cluster.publish(speaker, fmt::format("{:<900}", ++published));
    speaker.client.kill();
  }

  void delete_and_restart(const std::string& topic) {
    ASSERT_OK(cluster.ask(wire::AskDelete{topic, cluster.world().checker.generation_of(topic)}));
    const Index deleted = cluster.leader().applied();
    publish("filler", 40);
    cluster.run_until("checkpoints", [&] {
      return std::ranges::all_of(cluster.brokers(),
                                 [&](const SimBroker& one) { return one.log_base() > deleted; });
    });
    restart_brokers();
  }

  void restart_brokers() {
    for (SimBroker& broker : cluster.brokers()) broker.kill();
    for (SimBroker& broker : cluster.brokers()) broker.start();
  }

  SimClient::Subscription& subscribe(SimClient& client, const std::string& durable) {
    auto& subscription = client.subscriptions().at(
        client.subscribe({{"t/+", from_oldest, false, false, durable}, 64_KiB}));
    cluster.run_until("the subscription", [&] { return subscription.next.has_value(); });
    return subscription;
  }

  SimCluster cluster;
  int published = 0;
};

TEST_F(Deletion, IsToldToAWildcardThatMissedTheWholeTopic) {
  SimClient& client = cluster.add_client();
  const SimClient::Subscription& reader = subscribe(client, "");
  client.freeze();
  restart_brokers();
  publish("t/a", 3);
  delete_and_restart("t/a");
  client.thaw();

  for (std::size_t round = 1; round <= 2; ++round, client.lose_connection()) {
    publish("t/b", 1);
    cluster.run_until("a later message", [&] { return reader.received.size() == round; });
    EXPECT_THAT(reader.gaps, testing::ElementsAre(std::pair(Offset{0}, Offset{3})));
    EXPECT_EQ(reader.deletions, 1);
  }
}

TEST_F(Deletion, IsToldOnceToADurableThatHadNoSubscriber) {
  const std::string key = wire::DurableId{"d", "t/+"}.key();
  publish("t/a", 2);
  SimClient& first = cluster.add_client();
  subscribe(first, "d");
  cluster.run_until("an acknowledgement",
                    [&] { return cluster.world().checker.acknowledged(key, "t/a") == Offset{2}; });
  first.kill();
  publish("t/a", 3);
  delete_and_restart("t/a");

  for (std::uint64_t run = 1; run <= 2; ++run) {
    SimClient& client = cluster.add_client();
    const SimClient::Subscription& reader = subscribe(client, "d");
    publish("t/b", 1);
    cluster.run_until("a later acknowledgement", [&] {
      return cluster.world().checker.acknowledged(key, "t/b") == Offset{run};
    });
    EXPECT_EQ(reader.gaps, decltype(reader.gaps)(run == 1 ? 1 : 0, {Offset{2}, Offset{5}}));
    EXPECT_EQ(reader.deletions, run == 1 ? 1 : 0);
    client.kill();
  }
}

}  // namespace
}  // namespace tanist::sim
