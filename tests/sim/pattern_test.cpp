#include <gmock/gmock.h>

#include "tests/matchers.hpp"
#include "tests/sim/sim_cluster.hpp"

namespace tanist::sim {
namespace {

using client::PublishOutcome;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using wire::Cause;

class Patterns : public testing::Test {
 protected:
  SimClient::Subscription& subscribe(const client::Inbox::Options& options,
                                     SimClient* on = nullptr) {
    SimClient& client = on != nullptr ? *on : cluster.add_client();
    SimClient::Subscription& subscription = client.subscriptions().at(client.subscribe(options));
    cluster.run_until("the subscription", [&] { return subscription.next.has_value(); });
    return subscription;
  }

  void fill(const SimCluster::Speaker& speaker, int count) {
    for (int made = 0; made < count; ++made)
      ASSERT_EQ(cluster.publish(speaker, fmt::format("m{}", messages++)),
                PublishOutcome::committed);
  }

  template <class Report>
  Report ask(const wire::Question& question) {
    SimClient& client = cluster.add_client();
    client.ask(question);
    cluster.run_until("an answer", [&] { return !client.has_questions(); });
    client.kill();
    return std::get<Report>(client.reports().at(0));
  }

  SimCluster cluster{{.seed = 5, .disk_budget = 64_MiB}};
  int messages = 0;
};

// ---- Gapless takeover. The checker requires each stored mark to follow the one before.

struct Upset {
  const char* name;
  int standby_ahead;  // In messages, at 1,000 a second.
  bool freezes;
  bool leader_dies;
};

class GaplessFeed : public Patterns {
 protected:
  struct Feeder {
    SimCluster::Speaker speaker;
    int ahead;
    wire::Mark next;
  };

  SimCluster::Speaker join(int strength, int ahead, std::size_t replay_bytes = 1_MiB) {
    wire::ClaimTerms claim = terms("feed", fmt::format("f{}", feeders.size()), strength);
    claim.gapless = true;
    SimClient& client = cluster.add_client();
    const SimCluster::Speaker speaker{client, client.claim({claim, 30s, {}, replay_bytes})};
    cluster.run_until("the claim", [&] { return speaker.state().owns.has_value(); });
    feeders.push_back({speaker, ahead, now == 0 ? 0 : static_cast<wire::Mark>(now + ahead)});
    return speaker;
  }

  void run_feed(int milliseconds) {
    for (const int end = now + milliseconds; now < end; ++now, cluster.run_for(1ms)) {
      for (auto& [speaker, ahead, next] : feeders) {
        for (; speaker.client.is_awake() && static_cast<int>(next) <= now + ahead; ++next) {
          speaker.client.publish(speaker.id,
                                 fmt::format("{}/{}", speaker.state().terms.publisher, next), next);
        }
      }
    }
  }

  void expect_every_number_from(const SimCluster::Speaker& owner) {
    cluster.run_for(100ms);
    const std::vector<std::string>& stored = cluster.world().checker.messages("feed");
    EXPECT_EQ(stored.back(),
              fmt::format("{}/{}", owner.state().terms.publisher, stored.size() - 1));
    EXPECT_GE(std::ssize(stored), now - 300);
  }

  std::vector<Feeder> feeders;
  int now = 0;
};

class GaplessUpset : public GaplessFeed, public testing::WithParamInterface<Upset> {};

INSTANTIATE_TEST_SUITE_P(Owner, GaplessUpset,
                         testing::Values(Upset{"KilledStandbyAhead", 300, false, false},
                                         Upset{"KilledStandbyBehind", -300, false, false},
                                         Upset{"FrozenStandbyAhead", 300, true, false},
                                         Upset{"FrozenStandbyBehind", -300, true, false},
                                         Upset{"KilledWithTheLeader", 0, false, true},
                                         Upset{"FrozenWhileTheLeaderDies", -300, true, true}),
                         [](const auto& tested) { return tested.param.name; });

TEST_P(GaplessUpset, LeavesEveryNumberOnceAndInOrder) {
  const auto owner = join(10, 0);
  const auto standby = join(1, GetParam().standby_ahead);
  run_feed(500);
  GetParam().freezes ? owner.client.freeze() : owner.client.kill();
  if (GetParam().leader_dies) cluster.leader().kill();
  run_feed(1500);
  expect_every_number_from(standby);
  if (!GetParam().freezes) return;
  owner.client.thaw();
  run_feed(500);
  expect_every_number_from(owner);
}

TEST_F(GaplessFeed, AStrongerNewcomerThatIsAheadWaitsUntilItOverlaps) {
  join(1, 0);
  run_feed(100);
  const auto strong = join(10, 1500);
  run_feed(1400);
  EXPECT_EQ(strong.state().owns, false);
  run_feed(200);
  expect_every_number_from(strong);
}

TEST_F(GaplessFeed, ANewcomerThatIsAheadOfASlowFeedWaitsForIt) {
  join(1, 0);
  run_feed(10);
  const auto strong = join(10, 3);
  for (int beat = 0; beat < 6; ++beat, cluster.run_for(2s)) run_feed(1);
  expect_every_number_from(strong);
}

TEST_F(GaplessFeed, AnOwnerWhoseDeadlineIsShorterThanARoundTripStillGetsThrough) {
  cluster.world().weather.slowest_packet = 60ms;
  wire::ClaimTerms claim = terms("feed", "hasty");
  claim.gapless = true;
  claim.deadline = 10ms;
  const auto owner = cluster.claim(claim);
  for (wire::Mark mark = 0; mark < 20; ++mark) {
    cluster.run_for(1500ms);
    owner.client.publish(owner.id, std::to_string(mark), mark);
    cluster.run_for(900ms);
    ASSERT_EQ(cluster.world().checker.last_mark("feed"), mark);
  }
}

TEST_F(GaplessFeed, KeepsOutAPlainPublisherAndRepeatsNothingAfterADeletion) {
  const auto owner = join(10, 0);
  join(1, 0);
  run_feed(100);
  EXPECT_TRUE(cluster.claim(terms("feed", "plain")).state().ended);
  ASSERT_OK(cluster.ask(wire::AskDelete{"feed", cluster.world().checker.generation_of("feed")}));
  owner.client.kill();
  cluster.run_for(50ms);
  run_feed(1);
  cluster.run_for(50ms);
  EXPECT_THAT(cluster.read_all("feed"), ElementsAre("f1/100"));
}

TEST_F(GaplessFeed, ANewcomerWithNothingToSendDoesNotWaitForAFeedThatHasStopped) {
  join(1, 0);
  run_feed(100);
  const auto strong = join(10, 0);
  cluster.run_for(1100ms);
  EXPECT_EQ(strong.state().owns, true);
}

TEST_F(GaplessFeed, ABufferThatWasTooShortIsReportedWithItsMarks) {
  cluster.world().checker.accept_holes();
  const auto owner = join(10, 0);
  const auto standby = join(1, 300, 10_KiB);
  run_feed(100);
  cluster.run_for(50ms);
  owner.client.kill();
  cluster.run_for(50ms);
  ASSERT_EQ(standby.state().shortfalls.size(), 1U);
  EXPECT_EQ(standby.state().shortfalls[0].after, 99U);
  EXPECT_EQ(cluster.world().checker.messages("feed").at(100),
            fmt::format("f1/{}", standby.state().shortfalls[0].before));
}

// ---- Ownership.

TEST_F(Patterns, ASilentOwnerLosesTheTopicUntilItSpeaksAndSubscribersHearWhy) {
  auto& watcher = subscribe({{.pattern = "t", .handovers = true}, 1_MiB});
  wire::ClaimTerms strict = terms("t", "strict", 5);
  strict.deadline = 200ms;
  const auto owner = cluster.claim(strict);
  const auto standby = cluster.claim(terms("t", "standby"));
  for (int beat = 0; beat < 5; ++beat, cluster.run_for(150ms)) fill(owner, 1);
  EXPECT_EQ(standby.state().owns, false);
  cluster.run_for(100ms);
  cluster.leader().kill();
  fill(standby, 1);
  fill(owner, 1);
  standby.client.ask(wire::AskSetStrength{standby.id, "", "", 9});
  cluster.run_for(50ms);
  standby.client.close(standby.id);
  cluster.run_for(50ms);

  std::vector<std::tuple<std::string, std::uint64_t, Cause>> heard;
  for (const wire::Handover& one : watcher.handovers)
    heard.emplace_back(one.owner, raw(one.at), one.cause);
  EXPECT_THAT(heard, ElementsAre(std::tuple("strict", 0, Cause::claimed),
                                 std::tuple("standby", 5, Cause::deadline),
                                 std::tuple("strict", 6, Cause::returned),
                                 std::tuple("standby", 7, Cause::strength),
                                 std::tuple("strict", 7, Cause::closed)));
}

TEST_F(Patterns, AFailoverThatOutlastsADeadlineCostsTheOwnerNothing) {
  wire::ClaimTerms strict = terms("t", "strict");
  strict.deadline = 100ms;
  const auto owner = cluster.claim(strict);
  const auto standby = cluster.claim(terms("t", "standby"));
  cluster.leader().freeze();
  fill(owner, 1);
  EXPECT_EQ(standby.state().role_changes, 1);
}

// ---- Subscribers.

TEST_F(Patterns, AWildcardGetsLaterTopicsTooInTheClustersOrderThroughAFailover) {
  const auto first = cluster.claim(terms("s/z", "p"));
  fill(first, 1);
  SimClient& away = cluster.add_client();
  auto& feed = subscribe({{"s/+", {wire::StartKind::offset, 0, 0}}, 1_MiB}, &away);
  away.freeze();
  cluster.leader().kill();
  const auto later = cluster.claim(terms("s/a", "p"));
  for (const auto& speaker : {later, first, cluster.claim(terms("s/a/b", "p")), later})
    fill(speaker, 1);
  away.thaw();
  cluster.run_for(1s);
  EXPECT_THAT(feed.received, ElementsAre("m0", "m1", "m2", "m4"));
}

TEST_F(Patterns, ASlowViewerOfLatestSeesFreshFramesTheSkippedRangesAndAQuietTopic) {
  auto& viewer = subscribe({{"#", from_new, true}, 1_MiB});
  viewer.pace = 400ms;
  const auto camera = cluster.claim(terms("camera", "p"));
  const auto door = cluster.claim(terms("door", "p"));
  for (int frame = 0; frame < 300; ++frame, cluster.run_for(33ms)) {
    const std::size_t seen = viewer.received.size();
    if (frame == 100) cluster.publish(door, "opened");
    if (frame == 200) cluster.leader().kill();
    fill(camera, 1);
    if (viewer.received.size() > seen && viewer.received.back() != "opened") {
      EXPECT_GE(viewer.positions["camera"], Offset(frame)) << "the newest or the one before";
    }
  }
  cluster.run_for(1s);
  EXPECT_THAT(viewer.received, testing::Contains("opened"));
  std::size_t skipped = 0;
  for (const auto& [from, to] : viewer.gaps) skipped += to - from;
  EXPECT_GT(skipped, 200U);
  EXPECT_EQ(skipped + viewer.received.size(), 301U);
}

TEST_F(Patterns, FailEndsASubscriberBeyondItsLagButNotForTheHistoryThatItAskedFor) {
  const auto owner = cluster.claim(terms("t", "p"));
  fill(owner, 50);
  auto& strict = subscribe({{"t", from_oldest}, 1_MiB, 10});
  fill(owner, 50);
  cluster.run_for(50ms);
  EXPECT_EQ(strict.received.size(), 100U);
  strict.pace = 10s;
  fill(owner, 20);
  cluster.run_for(10s);
  EXPECT_TRUE(strict.has_failed);
  EXPECT_THAT(strict.gaps, ElementsAre(std::pair(Offset{100}, Offset{120})));
}

TEST_F(Patterns, RetentionByCountKeepsTheLastKeyAndAllAfterIt) {
  const auto owner = cluster.claim(terms("t", "p"));
  ASSERT_OK(cluster.ask(wire::AskSetRetention{"t", {.messages = 2}}));
  EXPECT_EQ(subscribe({{"t", {wire::StartKind::key, 0, 0}}, 1_MiB}).next, Offset{0});
  for (const char* key : {"old key", "key"}) owner.client.publish(owner.id, key, {}, true);
  fill(owner, 3);
  cluster.run_for(1s);
  cluster.leader().kill();
  auto& player = subscribe({{"t", {wire::StartKind::key, 0, 0}}, 1_MiB});
  EXPECT_THAT(cluster.read_all("t"), ElementsAre("key", "m0", "m1", "m2"));
  EXPECT_THAT(player.received, ElementsAre("key", "m0", "m1", "m2"));
}

TEST_F(Patterns, ADurableStandbyResumesAfterTheLastAcknowledgementThroughAPowerCut) {
  const auto owner = cluster.claim(terms("t", "p"));
  const client::Inbox::Options durable{{.pattern = "t", .durable = "d"}, 1_MiB};
  SimClient& holder = cluster.add_client();
  auto& first = subscribe(durable, &holder);
  auto& second = subscribe(durable);
  fill(owner, 2);
  cluster.run_for(50ms);
  first.acknowledges = false;
  fill(owner, 1);
  cluster.run_for(50ms);
  EXPECT_THAT(second.received, IsEmpty());
  EXPECT_THAT(ask<wire::DurablesReport>(wire::AskDurables{}).durables,
              ElementsAre(Field(&wire::DurableReport::lag, 1)));

  for (SimBroker& broker : cluster.brokers()) broker.cut_power();
  holder.kill();
  cluster.heal();
  fill(owner, 1);
  cluster.run_for(2s);
  EXPECT_THAT(second.received, ElementsAre("m2", "m3"));
}

TEST_F(Patterns, ADurableHolderThatReturnsSkipsWhatItsStandbyHasDone) {
  const auto owner = cluster.claim(terms("t", "p"));
  const client::Inbox::Options durable{{.pattern = "t", .durable = "d"}, 1_MiB};
  SimClient& holder = cluster.add_client();
  auto& first = subscribe(durable, &holder);
  auto& second = subscribe(durable);
  holder.freeze();
  cluster.run_for(1100ms);
  fill(owner, 2);
  cluster.run_for(50ms);
  holder.thaw();
  cluster.run_for(300ms);
  fill(owner, 1);
  cluster.run_for(50ms);
  EXPECT_THAT(second.received, ElementsAre("m0", "m1"));
  EXPECT_THAT(first.received, ElementsAre("m2"));
}

TEST_F(Patterns, ADurableThatIsDeletedUnderItsSubscriberSkipsNothing) {
  const auto owner = cluster.claim(terms("t", "p"));
  SimClient& holder = cluster.add_client();
  auto& feed = subscribe({{.pattern = "t", .durable = "d"}, 1_MiB}, &holder);
  holder.freeze();
  cluster.run_for(1100ms);
  fill(owner, 2);
  ASSERT_OK(cluster.ask(wire::AskDeleteDurable{"d"}));
  holder.thaw();
  cluster.run_for(1s);
  EXPECT_THAT(feed.received, ElementsAre("m0", "m1"));
}

TEST_F(Patterns, ADurableThatFailsOnTrimmedMessagesGetsPastThemOnlyByChoice) {
  const auto owner = cluster.claim(terms("t", "p"));
  ASSERT_OK(cluster.ask(wire::AskSetRetention{"t", {.messages = 1}}));
  fill(owner, 3);
  cluster.run_for(1s);
  const client::Inbox::Options strict{
      {.pattern = "t", .start = {wire::StartKind::offset, 0, 0}, .durable = "d"}, 1_MiB, 10};
  auto& first = subscribe(strict);
  first.acknowledges = false;
  cluster.run_for(100ms);
  EXPECT_TRUE(first.has_failed);
  auto& again = subscribe(strict);
  again.acknowledges = false;
  cluster.run_for(100ms);
  EXPECT_TRUE(again.has_failed);
  auto& second = subscribe({strict.interest, 1_MiB});
  cluster.run_for(100ms);
  EXPECT_THAT(second.received, ElementsAre("m2"));
}

// ---- Requests.

class Requests : public Patterns {
 protected:
  SimCluster::Speaker add_hub(const std::string& name) {
    return cluster.claim({"hub", name, 0, wire::ClaimKind::replier, 1s});
  }

  /// Returns once `hub` has it in hand.
  const SimClient::Call& call_slowly(const SimCluster::Speaker& hub) {
    hub.client.reply_time = 20s;
    const SimClient::Call& call = sender.call("hub", "slow");
    cluster.run_until("the request", [&] { return hub.state().requests.contains("slow"); });
    return call;
  }

  wire::Returned await(const SimClient::Call& call) {
    cluster.run_until("the outcome", [&] { return call.returned.has_value(); });
    return *call.returned;
  }

  SimClient& sender = cluster.add_client();
};

TEST_F(Requests, OneIsHandledOnceThroughAFailover) {
  const SimClient::Call& call = call_slowly(add_hub("hub"));
  cluster.leader().kill();
  EXPECT_EQ(await(call).outcome, wire::Outcome::answered);
}

TEST_F(Requests, AStandbyGetsWhatAFrozenHubHadInHand) {
  const auto hub = add_hub("first");
  add_hub("second");
  const SimClient::Call& call = call_slowly(hub);
  hub.client.freeze();
  EXPECT_EQ(await(call).replier, "second");
}

TEST_F(Requests, AHubThatRestartsDuringOneWedgesNobodyAndLeavesNoTopic) {
  EXPECT_EQ(await(sender.call("hub", "early")).outcome, wire::Outcome::no_replier);
  const auto hub = add_hub("hub");
  const SimClient::Call& call = call_slowly(hub);
  hub.client.kill();
  EXPECT_EQ(await(call).outcome, wire::Outcome::abandoned);
  const auto again = add_hub("hub");
  EXPECT_EQ(await(sender.call("hub", "next")).outcome, wire::Outcome::answered);
  again.client.close(again.id);
  cluster.run_for(61s);
  EXPECT_THAT(ask<wire::TopicsReport>(wire::AskTopics{}).topics, IsEmpty());
}

TEST_F(Requests, AStuckHubHasFewInHandAndTheRestAreBounded) {
  const auto hub = add_hub("hub");
  hub.client.reply_time = 1000h;
  for (int made = 0; made < 40; ++made) sender.call("hub", fmt::format("{:<{}}", made, 1_MiB));
  cluster.run_for(1s);
  EXPECT_EQ(hub.state().requests.size(), 1U);
  EXPECT_EQ(
      std::ranges::count_if(sender.calls(), [](const auto& call) { return call.second.ended; }), 8);
}

TEST_F(Patterns, ASurveyListsProgressAndLagAndWhoDidNotAnswer) {
  const auto owner = cluster.claim(terms("t", "p"));
  auto& reader = subscribe({{"t", from_new}, 1_MiB});
  fill(owner, 2);
  cluster.run_for(50ms);
  reader.pace = 1000h;
  fill(owner, 3);
  SimClient& frozen = cluster.add_client();
  cluster.run_for(50ms);
  frozen.freeze();

  const auto clients = ask<wire::SurveyReport>(wire::AskSurvey{500ms}).clients;
  ASSERT_EQ(clients.size(), 3U);
  const auto figures = [](const wire::ClientReport& client) {
    const wire::Activity& only = client.activities.at(0);
    return std::tuple(only.duty, only.progress, only.lag);
  };
  EXPECT_EQ(figures(clients[0]), std::tuple(wire::Duty::publisher, 5, 0));
  EXPECT_EQ(figures(clients[1]), std::tuple(wire::Duty::subscriber, 2, 3));
  EXPECT_FALSE(clients[2].answered);
}

}  // namespace
}  // namespace tanist::sim
