// Relayed topics, and readers on followers.
#include <gmock/gmock.h>

#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

using client::PublishOutcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Gap = std::pair<Offset, Offset>;

constexpr wire::Start from_latest{wire::StartKind::last, 1, 0};

wire::ClaimTerms relayed(const std::string& name, int strength = 0) {
  wire::ClaimTerms claim = terms("camera", name, strength);
  claim.relay = true;
  return claim;
}

class Live : public testing::Test {
 protected:
  SimClient& reader_on(std::optional<BrokerId> broker) {
    return readers.emplace_back(cluster.world(), 300 + static_cast<Host>(readers.size()), broker);
  }

  SimClient::Subscription& subscribe(SimClient& client, const std::string& pattern,
                                     wire::Start start = from_new) {
    SimClient::Subscription& made = client.subscriptions().at(client.subscribe(pattern, start));
    cluster.run_until("the subscription", [&] { return made.next.has_value(); });
    return made;
  }

  void send(const SimCluster::Speaker& speaker, int count) {
    for (int made = 0; made < count; ++made)
      ASSERT_EQ(cluster.publish(speaker, fmt::format("m{}", messages++)),
                PublishOutcome::committed);
  }

  void await_last(const SimClient::Subscription& reader) {
    cluster.run_until("the last message", [&] {
      return !reader.received.empty() && reader.received.back() == fmt::format("m{}", messages - 1);
    });
  }

  static BrokerId broker_of(SimClient& client) { return client.core().discovery().leader(); }

  Error refusal_of(const client::Outbox::Options& options) {
    SimClient& client = cluster.add_client();
    const SimClient::Publisher& publisher = client.publishers().at(client.claim(options));
    cluster.run_until("the refusal", [&] { return publisher.ended; });
    return publisher.error.value();
  }

  SimCluster cluster{{.seed = 5, .limits = {.relay_topic_bytes = 2_KiB}, .disk_budget = 64_MiB}};
  std::deque<SimClient> readers;
  int messages = 0;
};

TEST_F(Live, ARunningRelayedFeedAddsNothingToTheLog) {
  const auto owner = cluster.claim(relayed("owner"));
  const auto& reader = subscribe(cluster.add_client(), "camera");
  send(owner, 1);
  const Index before = cluster.leader().applied();
  send(owner, 50);
  await_last(reader);
  cluster.run_until_stable();
  EXPECT_EQ(cluster.leader().applied(), before);
  EXPECT_EQ(reader.received.size(), 51U);
}

TEST_F(Live, AStandbyTakesOverAtTheNextOffset) {
  const auto owner = cluster.claim(relayed("owner", 2));
  const auto standby = cluster.claim(relayed("standby", 1));
  const auto& reader = subscribe(cluster.add_client(), "camera");
  send(owner, 2);
  EXPECT_EQ(cluster.publish(standby, "too early"), PublishOutcome::standby);
  owner.client.kill();
  cluster.run_until("the takeover", [&] { return standby.state().owns == true; });
  send(standby, 1);
  await_last(reader);
  EXPECT_THAT(reader.received, ElementsAre("m0", "m1", "m2"));
  EXPECT_THAT(reader.gaps, IsEmpty());
}

TEST_F(Live, AFailoverCostsJustTheMessagesThatWereUnderWay) {
  const auto owner = cluster.claim(relayed("owner"));
  const auto& reader = subscribe(cluster.add_client(), "camera");
  send(owner, 3);
  await_last(reader);
  cluster.leader().freeze();
  owner.client.publish(owner.id, "lost");
  EXPECT_EQ(cluster.await_outcome(owner, "lost"), PublishOutcome::unknown);
  send(owner, 1);
  await_last(reader);
  EXPECT_THAT(reader.gaps, ElementsAre(Gap{Offset{3}, Offset{4}}));
  EXPECT_EQ(reader.next, Offset{5});
}

TEST_F(Live, AnOwnerThatGoesWithItsLeaderLeavesItsWholeReserveUnused) {
  const auto owner = cluster.claim(relayed("owner", 2));
  const auto standby = cluster.claim(relayed("standby", 1));
  const auto& reader = subscribe(cluster.add_client(), "camera");
  send(owner, 3);
  await_last(reader);
  cluster.leader().kill();
  owner.client.kill();
  cluster.run_until("the takeover", [&] { return standby.state().owns == true; });
  send(standby, 1);
  await_last(reader);
  EXPECT_THAT(reader.gaps, ElementsAre(Gap{Offset{3}, Offset{1 + topics::Limits().relay_reserve}}));
}

TEST_F(Live, ASlowSubscriberLosesTheOldestAndIsToldWhich) {
  const auto owner = cluster.claim(relayed("owner"));
  const auto& quick = subscribe(cluster.add_client(), "camera");
  auto& slow = subscribe(cluster.add_client(), "camera");
  slow.pace = 1s;
  send(owner, 40);
  await_last(quick);
  slow.pace = 0s;
  await_last(slow);
  EXPECT_THAT(quick.gaps, IsEmpty());
  ASSERT_EQ(slow.gaps.size(), 1U);
  EXPECT_EQ(slow.received.size() + (slow.gaps[0].second - slow.gaps[0].first), 40U);
}

TEST_F(Live, ALateJoinerGetsTheLatestValueFromAnyBroker) {
  const auto owner = cluster.claim(relayed("owner"));
  send(owner, 3);
  for (SimBroker& broker : cluster.brokers()) {
    SimClient& client = reader_on(broker.id());
    const auto& late = subscribe(client, "camera", from_latest);
    await_last(late);
    EXPECT_EQ(broker_of(client), broker.id());
    EXPECT_THAT(late.received, ElementsAre("m2"));
    EXPECT_THAT(late.gaps, IsEmpty());
  }
}

TEST_F(Live, ARelayedOwnerKeepsItsDeadlineByPublishing) {
  wire::ClaimTerms claim = relayed("owner", 2);
  claim.deadline = 100ms;
  const auto owner = cluster.claim(claim);
  const auto standby = cluster.claim(relayed("standby", 1));
  for (int sent = 0; sent < 20; ++sent, cluster.run_for(20ms)) send(owner, 1);
  EXPECT_EQ(standby.state().role_changes, 1);
  cluster.run_until("the takeover", [&] { return standby.state().owns == true; });
}

TEST_F(Live, ATopicThatKeepsMessagesIsNotRelayedButARelayedOneMayBeStored) {
  const auto& reader = subscribe(cluster.add_client(), "camera");
  for (const wire::ClaimTerms& claim : {relayed("first"), terms("camera", "second")}) {
    const auto speaker = cluster.claim(claim);
    send(speaker, 2);
    speaker.client.close(speaker.id);
    cluster.run_until("the release", [&] { return speaker.state().ended; });
  }
  await_last(reader);
  EXPECT_EQ(reader.next, Offset{4});
  EXPECT_THAT(cluster.read_all("camera"), ElementsAre("m2", "m3"));
  EXPECT_THAT(refusal_of({relayed("third")}).message, HasSubstr("has stored messages"));
}

TEST_F(Live, ATopicThatADurableSubscriptionHoldsIsNotRelayed) {
  SimClient& client = cluster.add_client();
  const auto& holder = client.subscriptions().at(
      client.subscribe({{"camera", from_new, false, false, "audit"}, 1_KiB, std::nullopt, true}));
  cluster.run_until("the hold", [&] { return holder.next.has_value(); });
  EXPECT_THAT(refusal_of({relayed("owner")}).message, HasSubstr("'audit' holds it"));
}

TEST_F(Live, ReadersThatTakeAnyBrokerAreSpreadEvenly) {
  cluster.run_until_stable();
  cluster.run_for(200ms);  // A follower reports with its next heartbeat.
  for (int made = 0; made < 12; ++made) reader_on(BrokerId{}).subscribe("t", from_new);
  std::map<BrokerId, int> served;
  for (SimClient& client : readers) {
    cluster.run_until("a reader",
                      [&] { return client.subscriptions().begin()->second.next.has_value(); });
    ++served[broker_of(client)];
  }
  EXPECT_THAT(served,
              testing::AllOf(testing::SizeIs(3), testing::Each(testing::Pair(testing::_, 4))));
}

TEST_F(Live, AReaderLeavesAFollowerThatIsCutOffFromItsLeaderAndComesBack) {
  const auto owner = cluster.claim(terms("t", "owner"));
  cluster.run_until_stable();
  SimBroker& follower = *cluster.followers().front();
  SimClient& client = reader_on(follower.id());
  const auto& reader = subscribe(client, "t");
  ASSERT_EQ(broker_of(client), follower.id());
  send(owner, 3);
  cluster.cut(follower.host(), cluster.leader().host());
  send(owner, 3);
  await_last(reader);
  EXPECT_NE(broker_of(client), follower.id());

  cluster.heal();
  cluster.run_until("its return", [&] { return broker_of(client) == follower.id(); });
  send(owner, 3);
  await_last(reader);
  EXPECT_EQ(reader.received.size(), 9U);
}

TEST_F(Live, AReaderLeavesAFollowerThatGetsHeartbeatsButNoEntries) {
  const auto owner = cluster.claim(terms("t", "owner"));
  cluster.run_until_stable();
  SimBroker& follower = *cluster.followers().front();
  SimClient& client = reader_on(follower.id());
  const auto& reader = subscribe(client, "t");
  cluster.world().line_faults[{cluster.leader().host(), follower.host(), wire::Lane::bulk}] = {};
  send(owner, 3);
  await_last(reader);
  EXPECT_NE(broker_of(client), follower.id());
}

TEST_F(Live, AFollowerHearsOfACommitWithoutWaitingForAHeartbeat) {
  const auto owner = cluster.claim(terms("t", "owner"));
  cluster.run_until_stable();
  const auto& reader = subscribe(reader_on(cluster.followers().front()->id()), "t");
  for (int sent = 0; sent < 10; ++sent) {
    send(owner, 1);
    cluster.run_for(5ms);
    ASSERT_EQ(std::ssize(reader.received), messages);
  }
}

TEST(Crowd, NoLeaseRunsOutWhileItIsStillComingBack) {
  SimCluster cluster({.seed = 3, .disk_budget = 64_MiB});
  std::vector<SimCluster::Speaker> owners;
  owners.reserve(100);
  for (int made = 0; made < 100; ++made)
    owners.push_back(cluster.claim(terms(fmt::format("t{}", made), "owner")));
  const auto standby = cluster.claim(terms("t99", "standby"));
  const auto heir = cluster.claim(terms("t0", "standby"));
  for (const auto& owner : owners) owner.client.freeze();
  cluster.leader().kill();
  owners.front().client.kill();
  for (const auto& owner : owners) {
    cluster.run_for(20ms);  // Twice the lease, in all.
    owner.client.thaw();
  }
  cluster.run_until("the dead owner's takeover", [&] { return heir.state().owns == true; });
  EXPECT_EQ(standby.state().role_changes, 1);
}

TEST(Slices, ADurableThatIsHalfMadeAtAFailoverStillBeginsAtItsStart) {
  SimCluster cluster({.seed = 3, .limits = {.slice_topics = 2}, .disk_budget = 64_MiB});
  SimClient& writer = cluster.add_client();
  std::vector<SimCluster::Speaker> speakers;
  for (int made = 0; made < 60; ++made) {
    speakers.push_back({writer, writer.open_publisher(terms(fmt::format("s/{:02}", made), "p"))});
    ASSERT_EQ(cluster.publish(speakers.back(), fmt::format("old{}", made)),
              PublishOutcome::committed);
  }
  SimClient& client = cluster.add_client();
  const auto& reader =
      client.subscriptions().at(client.subscribe({{"s/#", from_new, false, false, "d"}, 1_KiB}));
  const std::string key = wire::DurableId{"d", "s/#"}.key();
  Checker& checker = cluster.world().checker;
  cluster.run_until("the first slice",
                    [&] { return checker.acknowledged(key, "s/00") == Offset{1}; });
  ASSERT_EQ(checker.acknowledged(key, "s/59"), Offset{0});
  cluster.leader().kill();
  cluster.run_until("the subscription", [&] { return reader.next.has_value(); });
  ASSERT_EQ(cluster.publish(speakers.back(), "new"), PublishOutcome::committed);
  cluster.run_until("the message", [&] { return !reader.received.empty(); });
  EXPECT_THAT(reader.received, ElementsAre("new"));
}

}  // namespace
}  // namespace tanist::sim
