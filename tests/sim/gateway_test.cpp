// What a random run cannot show of idempotent publishes and of starts at an entry.
#include "tests/matchers.hpp"
#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

using client::PublishOutcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

PublishOutcome publish_once(SimCluster& cluster, const SimCluster::Speaker& speaker,
                            wire::ProducerSequence once) {
  return cluster.await_outcome(speaker, speaker.client.publish_once(speaker.id, once));
}

wire::Start next_entry(SimCluster& cluster) {
  return {wire::StartKind::entry, raw(cluster.world().checker.last_committed()) + 1, 0};
}

/// Leaves all that was committed in checkpoints and packs, and nothing in any cache.
void compact_and_restart(SimCluster& cluster) {
  const Index last = cluster.leader().applied();
  const SimCluster::Speaker filler = cluster.claim(terms("filler/x", "f"));
  for (int count = 0; count < 40; ++count) cluster.publish(filler, fmt::format("{:<900}", count));
  cluster.run_until("checkpoints", [&] {
    return std::ranges::all_of(cluster.brokers(),
                               [&](const SimBroker& one) { return one.log_base() > last; });
  });
  for (SimBroker& broker : cluster.brokers()) broker.kill();
  for (SimBroker& broker : cluster.brokers()) broker.start();
}

TEST(IdempotentPublish, IsRememberedByACheckpointAndByABrokerThatWasSentOne) {
  SimCluster cluster;
  const SimCluster::Speaker first = cluster.claim(terms("once/t", "first"));
  EXPECT_EQ(publish_once(cluster, first, {7, 5}), PublishOutcome::committed);
  first.client.close(first.id);
  compact_and_restart(cluster);
  for (SimBroker& broker : cluster.brokers()) {
    cluster.run_until_stable();
    broker.kill();
    broker.wipe();
    broker.start();
  }
  cluster.run_until_stable();
  EXPECT_GE(cluster.world().installs, 3U);

  const SimCluster::Speaker second = cluster.claim(terms("once/t", "second", 1));
  for (const wire::ProducerSequence once : {wire::ProducerSequence{7, 5}, {7, 4}, {8, 5}, {7, 6}})
    EXPECT_EQ(publish_once(cluster, second, once), PublishOutcome::committed);
  EXPECT_THAT(cluster.read_all("once/t"), ElementsAre("once/t 7.5", "once/t 8.5", "once/t 7.6"));
}

TEST(IdempotentPublish, TellsAStandbyWhatIsStoredAndARefusalHidesNothing) {
  SimCluster cluster;
  const SimCluster::Speaker owner = cluster.claim(terms("once/t", "owner"));
  const SimCluster::Speaker standby = cluster.claim(terms("once/t", "standby"));
  EXPECT_EQ(publish_once(cluster, standby, {7, 2}), PublishOutcome::standby);
  EXPECT_EQ(publish_once(cluster, owner, {7, 1}), PublishOutcome::committed);
  EXPECT_EQ(publish_once(cluster, standby, {7, 1}), PublishOutcome::committed);
  EXPECT_THAT(cluster.read_all("once/t"), ElementsAre("once/t 7.1"));
}

TEST(IdempotentPublish, IsRejectedAtLevelOneAndThePublisherGoesOn) {
  for (const Level release : {Level::one, highest_level}) {
    SimCluster cluster({.level = Level::one});
    for (SimBroker& broker : cluster.brokers()) {
      broker.kill();
      broker.install_release(release);
      broker.start();
    }
    const SimCluster::Speaker speaker = cluster.claim(terms("once/t", "p"));
    speaker.client.publish(speaker.id, "before");
    const std::string once = speaker.client.publish_once(speaker.id, {7, 1});
    cluster.publish(speaker, "after");
    EXPECT_EQ(speaker.state().outcomes.at(once), PublishOutcome::rejected);
    EXPECT_THAT(speaker.state().last_cause,
                HasSubstr(release == Level::one ? "too old" : "need level 2"));
    EXPECT_THAT(cluster.read_all("once/t"), ElementsAre("before", "after"));
  }
}

TEST(StartAtEntry, IsRefusedAtLevelOne) {
  SimCluster cluster({.level = Level::one});
  SimClient& client = cluster.add_client();
  auto& reader = client.subscriptions().at(client.subscribe("t", next_entry(cluster)));
  reader.has_failed = true;  // So it may end.
  cluster.run_until("the refusal", [&] { return reader.error.has_value(); });
  EXPECT_THAT(reader.error->message, HasSubstr("need level 2"));
}

TEST(StartAtEntry, FindsEachEntryAgainAfterACompaction) {
  SimCluster cluster({.disk_budget = 256_KiB});
  const std::array speakers{cluster.claim(terms("t/a", "p")), cluster.claim(terms("t/", "p"))};
  std::vector<wire::Start> starts;
  for (std::size_t count = 0; count < 30; ++count) {
    starts.push_back(next_entry(cluster));
    cluster.publish(speakers.at(count % 3 % 2), std::to_string(count));
  }
  compact_and_restart(cluster);
  SimClient& client = cluster.add_client();
  for (std::size_t first = 0; first < starts.size(); ++first) {
    const auto& reader = client.subscriptions().at(client.subscribe("t/+", starts[first]));
    cluster.run_until("the rest", [&] { return reader.received.size() == starts.size() - first; });
    EXPECT_EQ(reader.received.front(), std::to_string(first));
    EXPECT_THAT(reader.gaps, IsEmpty());
  }
}

TEST(StartAtEntry, TellsOfTheGapInATopicThatWasMadeSince) {
  SimCluster cluster;
  const SimCluster::Speaker speaker = cluster.claim(terms("t", "p"));
  const wire::Start start = next_entry(cluster);
  for (const char* payload : {"a", "b", "c"}) cluster.publish(speaker, payload);
  ASSERT_OK(cluster.ask(wire::AskSetRetention{"t", {1}}));
  cluster.run_until("the trim",
                    [&] { return cluster.world().checker.kept_messages("t").size() == 1; });
  const auto& reader = speaker.client.subscriptions().at(speaker.client.subscribe("t", start));
  cluster.run_until("the last", [&] { return !reader.received.empty(); });
  EXPECT_THAT(reader.gaps, ElementsAre(std::pair(Offset{0}, Offset{2})));
  EXPECT_THAT(reader.received, ElementsAre("c"));
}

TEST(StartAtEntry, OneClientsManySubscriptionsDoNotOpenATickApart) {
  SimCluster cluster;
  const SimCluster::Speaker speaker = cluster.claim(terms("t/a", "p"));
  cluster.publish(speaker, "old");
  SimClient& client = speaker.client;
  for (int count = 0; count < 1000; ++count)
    client.subscribe(count % 2 == 0 ? "t/a" : "t/+", next_entry(cluster));
  cluster.run_for(200ms);
  EXPECT_TRUE(std::ranges::all_of(client.subscriptions(),
                                  [](const auto& one) { return one.second.next.has_value(); }));
}

}  // namespace
}  // namespace tanist::sim
