#include <gmock/gmock.h>

#include "tests/matchers.hpp"
#include "tests/sim/random_run.hpp"
#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

using client::PublishOutcome;
using testing::ElementsAre;

class Seeds : public testing::TestWithParam<std::uint64_t> {};
constexpr std::uint64_t seeds_per_test = 25;  // Few enough for a sanitizer.
INSTANTIATE_TEST_SUITE_P(Random, Seeds, testing::Range<std::uint64_t>(0, 400, seeds_per_test));

TEST_P(Seeds, KeepEveryPromiseAndMakeProgress) {
  for (std::uint64_t seed = GetParam(); seed < GetParam() + seeds_per_test; ++seed) {
    EXPECT_NO_THROW(run_seed(seed)) << "replay: tanist-sim --trace --seeds 1 --first " << seed;
  }
}

TEST(Seed, ARedriveOpensNoLetterThatAnEarlierTrimTakes) { EXPECT_NO_THROW(run_seed(485)); }

TEST_P(Seeds, KeepThePromisesOfRelayedTopicsAndOfFollowers) {
  for (std::uint64_t seed = GetParam(); seed < GetParam() + seeds_per_test; ++seed) {
    EXPECT_NO_THROW(run_seed(seed, false, Load::live))
        << "replay: tanist-sim --load live --trace --seeds 1 --first " << seed;
  }
}

TEST_P(Seeds, KeepThePromisesOfWorkQueues) {
  for (std::uint64_t seed = GetParam(); seed < GetParam() + seeds_per_test; ++seed) {
    EXPECT_NO_THROW(run_seed(seed, false, Load::jobs))
        << "replay: tanist-sim --load jobs --trace --seeds 1 --first " << seed;
  }
}

TEST(Simulator, ALeaderThatIsToBeRemovedDoesNotKeepHandingOverToABrokenBroker) {
  EXPECT_NO_THROW(run_seed(59986, false, Load::jobs));
}

TEST(Simulator, ASeedReplaysExactly) {
  EXPECT_EQ(run_seed(42), run_seed(42));
  EXPECT_NE(run_seed(42), run_seed(50));
}

TEST(Simulator, ARequestThatCrossesItsSessionsEndIsNotBlamedOnTheClient) {
  EXPECT_NO_THROW(run_seed(14211));
}

// Found by seed 12199.
TEST(LoneBroker, AnnouncesNoEpochThatItCouldForget) {
  SimCluster cluster({.brokers = 1});
  const auto owner = cluster.claim(terms("t", "owner"));
  SimBroker& lone = cluster.leader();
  lone.stall_disk(true);
  for (int restart = 0; restart < 3; ++restart) {
    lone.kill();
    lone.start();
    cluster.run_for(100ms);
    EXPECT_FALSE(lone.led_epoch());
  }
  lone.kill();
  cluster.world().zookeeper = {};
  cluster.heal();
  EXPECT_EQ(cluster.publish(owner, "after"), PublishOutcome::committed);
}

class LargeMessages : public testing::Test {
 protected:
  SimCluster cluster{{.disk_budget = 1024_MiB, .max_delivery_bytes = wire::max_window_bytes}};
  const SimCluster::Speaker owner = cluster.claim(terms("t", "owner"));
};

TEST_F(LargeMessages, TheLargestCrossesASlowLinkWithNoTakeoverAndNoElection) {
  const auto standby = cluster.claim(terms("t", "standby"));
  cluster.world().weather.per_full_packet = 210ms;  // 10 Mbit/s, so 13 s for each hop.
  EXPECT_EQ(cluster.publish(owner, std::string(16_MiB, 'x')), PublishOutcome::committed);
  EXPECT_EQ(standby.state().role_changes, 1);
  EXPECT_EQ(cluster.world().checker.epochs_led(), 1U);
}

TEST_F(LargeMessages, AReaderThatStopsHoldsOneWindowAndOthersKeepTheirPace) {
  SimClient& frozen = cluster.add_client();
  SimClient& lively = cluster.add_client();
  const auto& stuck = frozen.subscriptions().at(frozen.subscribe("t", from_new, 64_MiB));
  const auto& flowing = lively.subscriptions().at(lively.subscribe("t", from_new));
  cluster.run_until("both subscriptions", [&] { return stuck.next && flowing.next; });
  frozen.freeze();
  for (const char filler : {'a', 'b'}) {
    ASSERT_EQ(cluster.publish(owner, std::string(10_MiB, filler)), PublishOutcome::committed);
    cluster.run_until("the delivery", [&] { return flowing.next == Offset(filler - 'a' + 1); });
  }
  EXPECT_LE(cluster.world().delivered_bytes[frozen.host()], wire::max_window_bytes);
  frozen.thaw();
  cluster.run_until("the backlog", [&] { return stuck.received.size() == 2; });
}

TEST_F(LargeMessages, OneThatIsHalfDeliveredArrivesAlthoughRetentionOvertakesIt) {
  ASSERT_OK(cluster.ask(wire::AskSetRetention{"t", {.messages = 1}}));
  SimClient& slow = cluster.add_client();
  const auto& feed = slow.subscriptions().at(slow.subscribe("t", from_new, 64_MiB));
  cluster.run_until("the subscription", [&] { return feed.next.has_value(); });
  slow.freeze();
  for (const std::string& payload :
       {std::string(10_MiB, 'x'), std::string("skipped"), std::string("last")})
    cluster.publish(owner, payload);
  cluster.run_for(1s);
  slow.thaw();
  cluster.run_until("the end", [&] { return feed.next == Offset{3}; });
  EXPECT_THAT(feed.gaps, ElementsAre(std::pair(Offset{1}, Offset{2})));
}

/// Three brokers, and an owner that has committed "first".
class Scenario : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cluster.publish(owner, "first"), PublishOutcome::committed);
    cluster.run_until_stable();
  }

  std::size_t elections() { return cluster.world().checker.epochs_led(); }

  SimCluster cluster{{.brokers = 3, .seed = 7}};
  const SimCluster::Speaker owner = cluster.claim(terms("t", "owner"));
};

using Failover = Scenario;

TEST_F(Failover, CommittedMessagesSurviveAPowerCutOnEveryBroker) {
  ASSERT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  for (SimBroker& broker : cluster.brokers()) broker.cut_power();
  cluster.heal();
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first", "second"));
}

TEST_F(Failover, NothingIsCommittedOrDeliveredWithoutAMajority) {
  const auto& feed = owner.client.subscriptions().at(owner.client.subscribe("t", from_oldest));
  cluster.run_until("the history", [&] { return !feed.received.empty(); });
  for (SimBroker* follower : cluster.followers()) follower->kill();
  owner.client.publish(owner.id, "second");
  cluster.run_for(5s);
  EXPECT_FALSE(owner.state().outcomes.contains("second"));
  EXPECT_THAT(feed.received, ElementsAre("first"));
  cluster.heal();
  EXPECT_EQ(cluster.await_outcome(owner, "second"), PublishOutcome::committed);
}

TEST_F(Failover, ALeaderThatDiesBetweenCommitAndAnswerLeavesOneCopyAndTheFirstAck) {
  const auto standby = cluster.claim(terms("t", "standby"));
  SimBroker& leader = cluster.leader();
  for (const auto& speaker : {owner, standby})
    cluster.world().cuts.insert({leader.host(), speaker.client.host()});
  owner.client.publish(owner.id, "second");
  standby.client.publish(standby.id, "refused");
  owner.client.close(owner.id);
  cluster.run_for(50ms);
  ASSERT_EQ(cluster.world().checker.messages("t").size(), 2U);
  standby.client.freeze();
  leader.kill();

  EXPECT_EQ(cluster.await_outcome(owner, "second"), PublishOutcome::committed);
  cluster.run_until("the release", [&] { return owner.state().ended; });
  standby.client.thaw();
  EXPECT_EQ(cluster.await_outcome(standby, "refused"), PublishOutcome::standby)
      << "although it is the owner by now";
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first", "second"));
}

TEST_F(Failover, AThawedLeaderCommitsAndServesNothingStale) {
  SimBroker& old_leader = cluster.leader();
  SimClient& reader = cluster.add_client();
  cluster.run_for(100ms);
  old_leader.freeze();
  cluster.cut(reader.host(), zookeeper_host);
  for (SimBroker& broker : cluster.brokers()) cluster.cut(broker.host(), old_leader.host());
  ASSERT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);

  const auto& feed = reader.subscriptions().at(reader.subscribe("t", from_new));
  old_leader.thaw();
  cluster.run_until("the subscription", [&] { return feed.next.has_value(); });
  EXPECT_EQ(feed.next, Offset{2});
}

TEST_F(Failover, LogsConvergeWhenTheOnlyOtherCopyCrashesAndReturns) {
  SimBroker& a = cluster.leader();
  const auto others = cluster.followers();
  cluster.isolate(others[1]->host());
  ASSERT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  others[0]->cut_power();
  a.freeze();
  cluster.world().cuts.clear();
  others[0]->start();
  ASSERT_EQ(cluster.publish(owner, "third"), PublishOutcome::committed);
  cluster.heal();
  cluster.run_until_stable();
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first", "second", "third"));
}

TEST_F(Failover, TwoInQuickSuccessionLoseNothing) {
  owner.client.publish(owner.id, "second");
  SimBroker& first = cluster.leader();
  first.kill();
  owner.client.publish(owner.id, "third");
  SimBroker& second = cluster.leader();
  first.start();
  second.cut_power();
  EXPECT_EQ(cluster.await_outcome(owner, "third"), PublishOutcome::committed);
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first", "second", "third"));
}

TEST_F(Failover, OneFollowerCutFromTheLeaderCausesNoElection) {
  cluster.cut(cluster.leader().host(), cluster.followers()[0]->host());
  cluster.run_for(10s);
  cluster.heal();
  cluster.run_for(1s);
  EXPECT_EQ(elections(), 1U);
}

TEST_F(Failover, LateHeartbeatsLengthenTheTimeoutUntilTheLinkIsCalm) {
  SimBroker& leader = cluster.leader();
  for (const Duration silence : {150ms, 400ms, 1500ms}) {
    for (SimBroker* follower : cluster.followers()) cluster.cut(leader.host(), follower->host());
    cluster.run_for(silence);
    cluster.heal();
    cluster.run_for(200ms);
  }
  EXPECT_EQ(elections(), 1U);
  cluster.run_for(30s);
  leader.freeze();
  cluster.run_for(400ms);
  EXPECT_EQ(elections(), 2U);
}

TEST_F(Failover, ALeaderThatCanSpeakButNotHearIsReplaced) {
  const Host deaf = cluster.leader().host();
  for (SimBroker* follower : cluster.followers())
    cluster.world().cuts.insert({follower->host(), deaf});
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
}

TEST_F(Failover, AnElectionGoesOnAfterZooKeeperAppliesAWriteAndLosesTheReply) {
  cluster.world().zookeeper.lose_reply_to_next_write();
  cluster.leader().kill();
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  EXPECT_GT(cluster.leader().led_epoch(), Epoch{2}) << "epoch 2 was issued to nobody";
}

TEST_F(Failover, AnEmptyZooKeeperIssuesNoEpochTwice) {
  cluster.world().zookeeper = {};
  cluster.leader().kill();
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  EXPECT_EQ(elections(), 2U);
}

TEST_F(Failover, AWipedBrokerHelpsNoStaleBrokerToWin) {
  SimBroker& leader = cluster.leader();
  const auto others = cluster.followers();
  others[1]->kill();
  ASSERT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  leader.kill();
  others[0]->kill();
  others[0]->wipe();
  for (SimBroker* other : others) other->start();
  cluster.run_for(10s);
  EXPECT_EQ(elections(), 1U);
  cluster.heal();
  cluster.run_until_stable();
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first", "second"));
}

TEST_F(Failover, AStallOfTheWholeMachineDeposesNobody) {
  const auto standby = cluster.claim(terms("t", "standby"));
  for (SimBroker& broker : cluster.brokers()) broker.freeze();
  for (SimClient& client : cluster.clients()) client.freeze();
  cluster.run_for(2s);
  cluster.heal();
  EXPECT_EQ(cluster.publish(standby, "second"), PublishOutcome::standby);
  EXPECT_EQ(elections(), 1U);
}

using Ownership = Scenario;

TEST_F(Ownership, AStandbyThatReconnectsFirstTakesNothingFromTheOwner) {
  const auto standby = cluster.claim(terms("t", "standby"));
  owner.client.freeze();
  cluster.leader().kill();
  EXPECT_EQ(cluster.publish(standby, "too early"), PublishOutcome::standby);
  owner.client.thaw();
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
}

TEST_F(Ownership, AnOwnerThatHangsUpBeforeItsWelcomeArrivesKeepsTheTopic) {
  const auto standby = cluster.claim(terms("t", "standby"));
  owner.client.freeze();
  cluster.leader().kill();
  EXPECT_EQ(cluster.publish(standby, "too early"), PublishOutcome::standby);
  cluster.world().cuts.emplace(cluster.leader().host(), owner.client.host());
  owner.client.thaw();
  for (int tries = 0; tries < 8; ++tries) {
    cluster.run_for(70ms);
    owner.client.lose_connection();
  }
  cluster.heal();
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  EXPECT_EQ(standby.state().role_changes, 1);
}

TEST_F(Ownership, AnOwnerThatIsCutOffLosesTheTopicWithinItsLeaseAndKeepsItsRank) {
  const auto standby = cluster.claim(terms("t", "standby"));
  cluster.isolate(owner.client.host());
  cluster.run_for(700ms);
  EXPECT_EQ(standby.state().owns, false);
  cluster.run_for(330ms);
  EXPECT_EQ(cluster.publish(standby, "second"), PublishOutcome::committed);
  cluster.heal();
  EXPECT_EQ(cluster.publish(owner, "third"), PublishOutcome::committed);
  EXPECT_EQ(cluster.publish(standby, "refused"), PublishOutcome::standby);
}

TEST_F(Ownership, APublisherWhoseSessionExpiredClaimsAgainAtTheBack) {
  const auto standby = cluster.claim(terms("t", "standby"));
  owner.client.freeze();
  cluster.run_for(61s);
  owner.client.thaw();
  cluster.run_for(100ms);
  EXPECT_EQ(cluster.publish(owner, "refused"), PublishOutcome::standby);
  EXPECT_EQ(cluster.publish(standby, "second"), PublishOutcome::committed);
}

TEST_F(Ownership, AThousandClaimsThatGoAtOnceCostAThousandAnswersAtMost) {
  SimClient& crowd = cluster.add_client();
  HandleId last{};
  for (int made = 0; made < 1000; ++made) last = crowd.open_publisher(terms("t", "crowd", 1));
  cluster.run_until("the claims", [&] { return crowd.publishers().at(last).owns.has_value(); });
  const std::uint64_t before = cluster.world().replies;
  crowd.freeze();
  cluster.run_until("the takeover", [&] { return owner.state().owns == true; });
  EXPECT_LE(cluster.world().replies - before, 1001U);
}

TEST_F(Ownership, OnceTheStrongerTakesOverNothingFromTheWeakerAppears) {
  const auto strong = cluster.claim(terms("t", "strong", 7));
  for (int tick = 0; tick < 50; ++tick, cluster.run_for(20ms)) {
    owner.client.publish(owner.id, fmt::format("weak {}", tick));
    strong.client.publish(strong.id, fmt::format("strong {}", tick));
    if (tick == 25) cluster.leader().kill();
  }
  const std::vector<std::string> history = cluster.read_all("t");
  EXPECT_EQ(history.size(), 51U);
  EXPECT_THAT(history, testing::Not(testing::Contains(testing::StartsWith("weak"))));
}

}  // namespace
}  // namespace tanist::sim
