#include <gmock/gmock.h>

#include "coordination/base/names.hpp"
#include "tests/matchers.hpp"
#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

using client::PublishOutcome;
using testing::ElementsAre;
using testing::IsEmpty;

/// Three brokers, each of which has committed "first".
class PartialFailure : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cluster.publish(owner, "first"), PublishOutcome::committed);
    cluster.run_until_stable();
  }

  void spoil(wire::Lane lane, LineFault fault) {
    for (SimBroker* follower : followers)
      cluster.world().line_faults[{first.host(), follower->host(), lane}] = fault;
  }

  std::size_t elections() { return cluster.world().checker.epochs_led(); }

  SimCluster cluster{{.seed = 5, .disk_budget = 1024_MiB, .max_delivery_bytes = 1_MiB}};
  const SimCluster::Speaker owner = cluster.claim(terms("t", "owner"));
  SimBroker& first = cluster.leader();
  const std::vector<SimBroker*> followers = cluster.followers();
};

TEST_F(PartialFailure, ALeaderWhoseLargeEntriesNeverArriveIsReplaced) {
  spoil(wire::Lane::bulk, {1400, true});
  EXPECT_EQ(cluster.publish(owner, std::string(5000, 'x')), PublishOutcome::committed);
  EXPECT_FALSE(first.led_epoch());
  EXPECT_EQ(elections(), 2U);
}

TEST_F(PartialFailure, ALeaderWhoseEntriesAlwaysBreakOffHalfWayIsReplaced) {
  spoil(wire::Lane::bulk, {1_MiB, false});
  EXPECT_EQ(cluster.publish(owner, std::string(2_MiB, 'x')), PublishOutcome::committed);
  EXPECT_FALSE(first.led_epoch());
}

TEST_F(PartialFailure, ALeaderWhoseEntriesArriveWithoutItsHeartbeatsIsReplaced) {
  spoil(wire::Lane::control, {});
  owner.client.ask(wire::AskStatus{});
  for (int sent = 0; sent < 100 && owner.client.has_questions(); ++sent, cluster.run_for(50ms))
    cluster.publish(owner, fmt::format("{}", sent));
  EXPECT_FALSE(owner.client.has_questions());
}

TEST_F(PartialFailure, ALeaderWithAStalledDiskThatReachesOnlyOneFollowerIsReplaced) {
  first.stall_disk(true);
  cluster.cut(first.host(), followers[0]->host());
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
}

TEST_F(PartialFailure, AJammedLineToOneFollowerIsDialledAnewWithoutAnElection) {
  cluster.world().jammed_lines.insert({first.host(), followers[0]->host(), wire::Lane::bulk});
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  cluster.run_until_stable();
  EXPECT_EQ(elections(), 1U);
}

TEST_F(PartialFailure, StalledDisksOnAMajorityCauseNoElection) {
  for (SimBroker* follower : followers) follower->stall_disk(true);
  owner.client.publish(owner.id, "second");
  cluster.run_for(10s);
  EXPECT_TRUE(first.can_serve());
  cluster.heal();
  EXPECT_EQ(cluster.await_outcome(owner, "second"), PublishOutcome::committed);
  EXPECT_EQ(elections(), 1U);
}

TEST_F(PartialFailure, AVerySlowDiskThatAMajorityNeedsMeansSlowServiceAndNoElection) {
  followers[0]->kill();
  for (int round = 0; round < 5; ++round) {
    followers[1]->stall_disk(true);
    const std::string payload = fmt::format("{}", round);
    owner.client.publish(owner.id, payload);
    cluster.run_for(3s);
    followers[1]->stall_disk(false);
    EXPECT_EQ(cluster.await_outcome(owner, payload), PublishOutcome::committed);
  }
  EXPECT_EQ(first.led_epoch(), Epoch{1});
}

TEST_F(PartialFailure, FollowersThatStallMakeAFeedWaitAndRejectNothing) {
  for (SimBroker* follower : followers) follower->freeze();
  for (int sent = 0; sent < 700; ++sent, cluster.run_for(1ms))
    owner.client.publish(owner.id, fmt::format("{}", sent));
  cluster.heal();
  cluster.await_outcome(owner, "699");
  EXPECT_THAT(owner.state().outcomes,
              testing::Each(testing::Pair(testing::_, PublishOutcome::committed)));
}

TEST_F(PartialFailure, AFullFollowerCausesRejectionsOnlyOnceTheOtherHasBeenGoneForLong) {
  followers[0]->set_room(false);
  followers[1]->freeze();
  cluster.run_for(1s);
  EXPECT_EQ(cluster.publish(owner, "in a passing stall"), PublishOutcome::committed);
  cluster.run_for(3s);
  EXPECT_EQ(cluster.publish(owner, "later"), PublishOutcome::rejected);
}

TEST_F(PartialFailure, TheLargestMessageWithTheLongestNamesFitsEveryFrame) {
  SimCluster large{{.limits = {.max_message_bytes = wire::message_ceiling_bytes},
                    .disk_budget = 4096_MiB,
                    .max_delivery_bytes = wire::max_window_bytes}};
  const std::string name(max_name_bytes, 'n');
  const std::string payload(wire::message_ceiling_bytes, 'x');
  EXPECT_EQ(large.publish(large.claim(terms(name, name)), payload), PublishOutcome::committed);
  EXPECT_TRUE(large.read_all(name) == std::vector{payload});
}

TEST_F(PartialFailure, ATooLargeMessageThatWaitsForTheLeaderTakesNoOtherWithIt) {
  SimCluster strict{{.limits = {.max_message_bytes = 1_KiB}}};
  SimClient& client = strict.add_client();
  const SimCluster::Speaker early{client, client.open_publisher(terms("t", "early"))};
  const std::string large(2_KiB, 'x');
  for (const std::string& payload : {std::string("before"), large, std::string("after")})
    client.publish(early.id, payload);
  EXPECT_EQ(strict.await_outcome(early, large), PublishOutcome::rejected);
  strict.await_outcome(early, "after");
  EXPECT_THAT(strict.read_all("t"), ElementsAre("before", "after"));
}

TEST_F(PartialFailure, AnEpochZnodeAtTheHighestNumberStopsNoElection) {
  FakeZooKeeper& zookeeper = cluster.world().zookeeper;
  zookeeper.serve({1, Epoch{UINT64_MAX}, zookeeper.serve({}).version});
  first.kill();
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  EXPECT_EQ(cluster.leader().led_epoch(), Epoch{2});
}

class LostTail : public PartialFailure {
 protected:
  /// As a power cut can leave it.
  static void tear_tail(SimBroker& broker) {
    broker.kill();
    const std::string segment = storage::segment_file(Index{1});
    const std::string_view torn = "half a record";
    ASSERT_TRUE(broker.disk().write(segment, broker.disk().size_of(segment), {&torn, 1}));
  }
};

TEST_F(LostTail, RotBehindAStaleMarkHelpsNoStaleBrokerToWin) {
  SimBroker& stale = *followers[0];
  SimBroker& rotten = *followers[1];
  stale.kill();
  const Index mark = rotten.synced();
  ASSERT_EQ(cluster.publish(owner, "needle"), PublishOutcome::committed);
  first.kill();
  rotten.kill();
  const std::string segment = storage::segment_file(Index{1});
  const Bytes bytes = *rotten.disk().read(segment, 0, FakeDisk::whole_file);
  rotten.disk().flip_bit(segment, 8 * bytes.view().find("needle"));
  ASSERT_TRUE(storage::mark_synced(rotten.disk(), mark));

  stale.start();
  rotten.start();
  cluster.run_for(20s);
  EXPECT_EQ(elections(), 1U);
  first.start();
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first", "needle"));
  cluster.run_until_stable();
}

TEST_F(LostTail, OnEveryBrokerAtOnceNeedsNoOperator) {
  for (SimBroker& broker : cluster.brokers()) tear_tail(broker);
  cluster.heal();
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
  cluster.run_until_stable();
}

TEST_F(LostTail, OnTwoBrokersNeedsNoOperatorWhenTheThirdIsReplacedByAnEmptyOne) {
  for (SimBroker& broker : cluster.brokers()) tear_tail(broker);
  first.wipe();
  cluster.heal();
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first"));
}

TEST_F(LostTail, IsMadeGoodByAnIdleLeaderWhileTheThirdBrokerIsDown) {
  followers[0]->kill();
  tear_tail(*followers[1]);
  followers[1]->start();
  ASSERT_FALSE(followers[1]->can_vote());
  cluster.run_until("its vote", [&] { return followers[1]->can_vote(); });
  EXPECT_EQ(cluster.publish(owner, "second"), PublishOutcome::committed);
}

TEST_F(LostTail, IsMadeGoodByACheckpointThatNoEntryFollows) {
  SimCluster small{{.seed = 5}};
  const SimCluster::Speaker busy = small.claim(terms("t", "busy"));
  small.run_until_stable();
  SimBroker& behind = *small.followers()[0];
  tear_tail(behind);
  for (int sent = 0; sent < 100; ++sent) small.publish(busy, fmt::format("{:<500}", sent));
  small.run_for(5s);
  behind.start();
  small.world().jammed_lines.insert({small.leader().host(), behind.host(), wire::Lane::bulk});
  small.run_until("its vote", [&] { return behind.can_vote(); });
  EXPECT_EQ(small.world().installs, 1U);
}

class SteppedClock : public PartialFailure {
 protected:
  void SetUp() override {
    ASSERT_OK(cluster.ask(wire::AskSetRetention{"t", {.microseconds = 10'000'000}}));
    PartialFailure::SetUp();
  }
};

TEST_F(SteppedClock, ForwardTrimsNothingEarlyNowOrAfterAFailover) {
  for (SimBroker& broker : cluster.brokers()) broker.step_clock(1000h);
  cluster.run_for(2s);
  first.kill();
  cluster.run_for(2s);
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("first"));
  cluster.run_for(7s);
  EXPECT_THAT(cluster.read_all("t"), IsEmpty());
}

TEST_F(SteppedClock, ForwardAndBackAgainKeepsNothingForEver) {
  first.step_clock(1000h);
  cluster.publish(owner, "from the future");
  first.step_clock(-1000h);
  cluster.run_for(5s);
  cluster.publish(owner, "later");
  cluster.run_for(6s);
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("later"));
}

TEST_F(SteppedClock, ABrokerThatWasCutOffGoesByTheStoredTimes) {
  SimBroker& away = *followers[0];
  cluster.isolate(away.host());
  ASSERT_OK(cluster.ask(wire::AskSetRetention{"t", {.microseconds = 60'000'000}}));
  cluster.publish(owner, "in its absence");
  cluster.run_for(50s);
  cluster.heal();
  cluster.run_until_stable();
  followers[1]->kill();
  cluster.run_for(1s);
  first.transfer_leadership();
  cluster.run_for(11s);
  ASSERT_TRUE(away.can_serve());
  EXPECT_THAT(cluster.read_all("t"), IsEmpty());
}

TEST_F(SteppedClock, ARestartForgetsNoAge) {
  for (SimBroker& broker : cluster.brokers()) broker.kill();
  cluster.run_for(11s);
  cluster.heal();
  cluster.run_for(2s);
  EXPECT_THAT(cluster.read_all("t"), IsEmpty());
}

}  // namespace
}  // namespace tanist::sim
