#include <algorithm>
#include <csignal>

#include "deploy/demo/clients.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

/// A publisher and a subscriber run throughout. At the end, nothing may be lost, repeated or moved.
class UnderTraffic : public ClusterTest {
 protected:
  using ClusterTest::ClusterTest;

  void SetUp() override {
    ClusterTest::SetUp();
    recorder.emplace(cluster, "feed");
    feeder.emplace(sandbox, "feed", "feeder", 0);
    await_traffic();
  }

  void await_traffic() {
    const Instant now = steady_now();
    await("traffic", [&] { return recorder->first_after(now, "feeder").has_value(); });
  }

  void replace_leader() {
    const Members victim{leader()};
    must(cluster.kill(victim));
    await_traffic();
    must(cluster.start(victim));
    must(cluster.await_ready());
  }

  void expect_every_message_once() {
    await_traffic();
    feeder->stop_feeding();
    ASSERT_EQ(feeder->child().wait(patience), 0) << feeder->child().errors();
    const std::vector<PublishResult> told = feeder->results();
    await("the last delivery", [&] { return recorder->count() >= told.size(); });
    const Audit found = audit({{"feeder", told}}, recorder->deliveries());
    EXPECT_EQ(found.committed, told.size());
    EXPECT_TRUE(found.is_clean());

    const Recorder late(cluster, "feed");
    await("the history", [&] { return late.count() >= told.size(); });
    EXPECT_TRUE(
        std::ranges::equal(late.deliveries(), recorder->deliveries(), &Delivery::is_same_message));
  }

  std::optional<Recorder> recorder;
  std::optional<CountingPublisher> feeder;
};

TEST_F(UnderTraffic, TenKilledLeadersLoseNothing) {
  for (int round = 0; round < 10; ++round) replace_leader();
  EXPECT_GE(connect().status().epoch, 11U);
  expect_every_message_once();
}

TEST_F(UnderTraffic, TenFrozenLeadersLoseNothing) {
  for (int round = 0; round < 10; ++round) {
    const Members victim{leader()};
    must(cluster.pause(victim));
    await_traffic();
    must(cluster.resume(victim));
    must(cluster.await_ready());
  }
  expect_every_message_once();
}

TEST_F(UnderTraffic, KillingEveryProcessTenTimesLosesNothing) {
  for (int round = 0; round < 10; ++round) {
    must(cluster.kill(cluster.everyone()));
    must(cluster.up());
    await_traffic();
  }
  expect_every_message_once();
}

TEST_F(UnderTraffic, SteppingDownAndStoppingHandOverWithoutLoss) {
  const Member first = leader();
  EXPECT_NE(static_cast<int>(connect().step_down().leader), first.id);

  const Member second = leader();
  Process process = *cluster.process(second);
  process.signal(SIGTERM);
  await("the exit", [&] { return !process.is_running(); });
  EXPECT_EQ(process.exit_code(), 0);
  EXPECT_THAT(read_file(cluster.log_file(second)), HasSubstr("handing over"));
  expect_every_message_once();
}

TEST_F(UnderTraffic, AWipedBrokerRecoversAndCanThenCarryTheCluster) {
  const Member wiped = follower();
  must(cluster.kill({wiped}));
  fs::remove_all(cluster.folder(wiped));
  must(cluster.up());
  EXPECT_THAT(read_file(cluster.log_file(wiped)), HasSubstr("recovered; voting again"));
  must(cluster.kill({leader().id == wiped.id ? follower() : leader()}));
  expect_every_message_once();
}

TEST_F(UnderTraffic, ABrokerWhoseLastRecordIsCutSaysSoAndCatchesUp) {
  const Member cut = follower();
  const fs::path segment = cluster.folder(cut) / "00000000000000000001.log";
  const auto bytes_before_padding = [&] { return read_file(segment).find_last_not_of('\0') + 1; };
  await("a record", [&] { return bytes_before_padding() > 1000; });
  must(cluster.kill({cut}));
  fs::resize_file(segment, bytes_before_padding() - 5);
  must(cluster.up());
  EXPECT_THAT(read_file(cluster.log_file(cut)), testing::ContainsRegex("torn tail|cut short"));
  replace_leader();
  expect_every_message_once();
}

TEST_F(UnderTraffic, GoesOnWhileZooKeeperStopsForLongerThanEverySession) {
  must(cluster.pause(cluster.zookeepers()));
  for (const Member member : cluster.brokers()) {
    await("the broker to give ZooKeeper up", [&] {
      return read_file(cluster.log_file(member)).find("lost ZooKeeper") != std::string::npos;
    });
  }
  // Messages come at 1,000 a second, and a session lasts four.
  await("a session's worth of traffic",
        [&, until = recorder->count() + 4000] { return recorder->count() > until; });
  must(cluster.resume(cluster.zookeepers()));
  replace_leader();
  expect_every_message_once();
}

TEST_F(UnderTraffic, GoesOnWhileZooKeeperIsDown) {
  Client client = connect();
  const std::uint64_t epoch = client.status().epoch;
  must(cluster.kill(cluster.zookeepers()));
  await_traffic();
  EXPECT_THAT([&] { client.step_down(); },
              testing::ThrowsMessage<Exception>(HasSubstr("needs ZooKeeper")));
  await_traffic();
  EXPECT_EQ(client.status().epoch, epoch);
  must(cluster.up());
  replace_leader();
  expect_every_message_once();
}

struct OneBroker : UnderTraffic {
  OneBroker() : UnderTraffic({.brokers = 1}) {}
};

TEST_F(OneBroker, LosesNothingWhenItIsKilled) {
  EXPECT_TRUE(fails_with(tanist({"step-down"}), 1, "no other broker"));
  kill_leader();
  expect_every_message_once();
}

struct FiveBrokers : UnderTraffic {
  FiveBrokers() : UnderTraffic({.brokers = 5}) {}
};

TEST_F(FiveBrokers, GoOnWithTwoLeadersDead) {
  for (int round = 0; round < 2; ++round) {
    must(cluster.kill({leader()}));
    await_traffic();
  }
  expect_every_message_once();
}

struct Ensemble : UnderTraffic {
  Ensemble() : UnderTraffic({.zookeepers = 3}) {}
};

TEST_F(Ensemble, ElectsALeaderWithAnyOneZooKeeperNodeDead) {
  for (const Member node : cluster.zookeepers()) {
    must(cluster.kill({node}));
    replace_leader();
    must(cluster.start({node}));
  }
  expect_every_message_once();
}

}  // namespace
}  // namespace tanist::deploy
