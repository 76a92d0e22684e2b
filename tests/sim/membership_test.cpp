#include "tests/matchers.hpp"
#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SimBroker& add_member(SimCluster& cluster, bool stays_learner = false) {
  SimBroker& newcomer = cluster.start_newcomer();
  CHECK(cluster.ask(wire::AskAddBroker{newcomer.id(), stays_learner}));
  cluster.run_until_stable();
  return newcomer;
}

std::string voters_of(SimCluster& cluster) {
  return wire::format_ids(cluster.world().checker.configuration.voters);
}

bool some_broker_serves(SimCluster& cluster) {
  return std::ranges::any_of(cluster.brokers(), &SimBroker::can_serve);
}

TEST(Members, AllCanBeReplacedUnderOneSubscriberAndOnePublisher) {
  SimCluster cluster;
  const SimCluster::Speaker speaker = cluster.claim(terms("t", "p"));
  const auto& reader =
      speaker.client.subscriptions().at(speaker.client.subscribe("t", from_oldest));
  for (const BrokerId old : {BrokerId{1}, BrokerId{2}, BrokerId{3}}) {
    cluster.publish(speaker, fmt::format("before {}", old));
    add_member(cluster);
    ASSERT_OK(cluster.ask(wire::AskRemoveBroker{old}));
    cluster.broker(old).retire();
  }
  cluster.publish(speaker, "after");
  cluster.run_until("the last message", [&] { return reader.received.size() == 4; });
  EXPECT_EQ(voters_of(cluster), "4,5,6");
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("before 1", "before 2", "before 3", "after"));
}

TEST(Members, OneBrokerGrowsToThreeAndIsThenNotNeeded) {
  SimCluster cluster({.brokers = 1});
  cluster.publish(cluster.claim(terms("t", "p")), "trial");
  add_member(cluster);
  add_member(cluster);
  cluster.brokers().front().retire();
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("trial"));
}

TEST(Members, ALearnerHelpsNeitherToCommitNorToElect) {
  SimCluster cluster;
  const SimBroker& learner = add_member(cluster, true);
  const SimCluster::Speaker speaker = cluster.claim(terms("t", "p"));
  SimBroker& leader = cluster.leader();
  for (SimBroker* follower : cluster.followers()) {
    if (follower != &learner) follower->kill();
  }
  speaker.client.publish(speaker.id, "waits");
  cluster.run_for(2s);
  EXPECT_TRUE(speaker.state().outcomes.empty());
  leader.kill();
  leader.start();
  cluster.run_for(5s);
  EXPECT_FALSE(leader.led_epoch());
}

TEST(Members, ARemovalThatLeavesNoWorkingMajorityIsRefused) {
  SimCluster cluster;
  cluster.run_until_stable();
  const std::vector<SimBroker*> followers = cluster.followers();
  followers[0]->kill();
  EXPECT_THAT(
      error_of(cluster.ask(wire::AskRemoveBroker{followers[1]->id()})),
      HasSubstr(fmt::format("without a working majority: broker {} is down", followers[0]->id())));
  ASSERT_OK(cluster.ask(wire::AskRemoveBroker{followers[0]->id()}));
  EXPECT_THAT(error_of(cluster.ask(wire::AskAddBroker{followers[0]->id(), false})),
              HasSubstr("never used again"));
}

TEST(Members, NoOtherChangeBeginsWhileABrokerIsBeingAdded) {
  SimCluster cluster;
  SimBroker& slow = cluster.start_newcomer();
  slow.stall_disk(true);
  ASSERT_OK(cluster.ask(wire::AskAddBroker{slow.id(), false}));
  EXPECT_THAT(error_of(cluster.ask(wire::AskRemoveBroker{BrokerId{1}})),
              HasSubstr("broker 4 is still being added"));
  ASSERT_OK(cluster.ask(wire::AskRemoveBroker{slow.id()}));
  EXPECT_EQ(voters_of(cluster), "1,2,3");
}

TEST(Members, ARemovedBrokerThatKeepsRunningCausesNoElection) {
  SimCluster cluster({.brokers = 5});
  cluster.run_until_stable();
  for (int removals = 0; removals < 2; ++removals)
    ASSERT_OK(cluster.ask(wire::AskRemoveBroker{cluster.followers().front()->id()}));
  const std::size_t epochs = cluster.world().checker.epochs_led();
  cluster.run_for(10s);
  EXPECT_EQ(cluster.world().checker.epochs_led(), epochs);
  EXPECT_TRUE(some_broker_serves(cluster));
}

TEST(Members, TheLossOfAnAckedChangeIsDamageAndNoLostTail) {
  SimCluster cluster({.brokers = 1});
  add_member(cluster);
  add_member(cluster);
  SimBroker& first = cluster.brokers().front();
  first.kill();
  first.disk().lose_file(storage::synced_file);
  first.disk().flip_bit(storage::segment_file(Index{1}), 8 * std::size_t{150});
  cluster.cut(first.host(), 2);
  cluster.cut(first.host(), 3);
  first.start();
  cluster.run_for(5s);
  EXPECT_TRUE(first.may_be_recovering());
  EXPECT_FALSE(first.led_epoch()) << "what is left of its log says that it is the only voter";
}

TEST(Levels, AreRaisedOnlyWhenEveryBrokerIsUpAndNew) {
  SimCluster cluster({.level = Level::one});
  cluster.run_until_stable();
  EXPECT_THAT(error_of(cluster.ask(wire::AskRemoveBroker{BrokerId{1}})),
              HasSubstr("run 'tanist upgrade'"));

  SimBroker& follower = *cluster.followers().front();
  follower.kill();
  EXPECT_THAT(error_of(cluster.ask(wire::AskUpgrade{})),
              HasSubstr(fmt::format("broker {} is down", follower.id())));
  for (const Level release : {Level::one, Level::two}) {
    follower.kill();
    follower.install_release(release);
    follower.start();
    cluster.run_for(1s);
    EXPECT_EQ(bool(cluster.ask(wire::AskUpgrade{})), release == Level::two);
    EXPECT_EQ(cluster.world().checker.configuration.level, release);
  }
}

}  // namespace
}  // namespace tanist::sim
