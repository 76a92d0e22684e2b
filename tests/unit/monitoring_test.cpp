#include "broker/node/incident_log.hpp"
#include "broker/node/stats_warnings.hpp"
#include "broker/node/status_report.hpp"
#include "broker/server/monitoring/labels.hpp"
#include "client/src/core/heartbeat.hpp"
#include "coordination/base/names.hpp"
#include "tests/matchers.hpp"

namespace tanist {
namespace {

TEST(Health, ALoopThatTakesNoSnapshotsIsNeitherHealthyNorReady) {
  monitoring::Snapshot snapshot;
  snapshot.stats.role = node::Role::leader;
  snapshot.stats.readiness = node::Readiness::ready;
  snapshot.taken_at = steady_now() + 1h;
  EXPECT_EQ(monitoring::why_unready(snapshot), std::nullopt);
  snapshot.taken_at = steady_now() - 6s;
  EXPECT_THAT(monitoring::why_unhealthy(snapshot).value(), testing::HasSubstr("has not turned"));
  EXPECT_THAT(monitoring::why_unready(snapshot).value(), testing::HasSubstr("has not turned"));
}

/// Of broker 1, which leads followers that are all well.
node::Stats stats_of_voters(std::uint32_t voters) {
  node::Stats stats{.id = BrokerId{1},
                    .role = node::Role::leader,
                    .readiness = node::Readiness::ready,
                    .leader = BrokerId{1},
                    .configuration = {.level = highest_level},
                    .health = {},
                    .max_topics = 100,
                    .max_sessions = 100};
  for (std::uint32_t id = 1; id <= voters; ++id) {
    stats.configuration.voters.push_back(BrokerId{id});
    stats.brokers.push_back(
        {{.id = BrokerId{id},
          .role = id == 1 ? wire::BrokerRole::leader : wire::BrokerRole::follower,
          .details = wire::BrokerDetails{.is_voter = true}},
         wire::Health{}});
  }
  return stats;
}

std::vector<std::string> warning_codes(const node::Stats& stats) {
  std::vector<std::string> codes;
  for (const wire::Warning& warning : node::warnings_of(stats)) codes.push_back(warning.code);
  return codes;
}

wire::DurableReport durable_at(const std::string& topic, std::uint32_t percent, Duration age) {
  return {.id = {"d", topic},
          .details = wire::DurableDetails{.lag_time = age, .fill = percent * 10'000}};
}

TEST(Warnings, TheRiskOfADownBrokerIsWhatIsLeftToSpare) {
  node::Stats stats = stats_of_voters(5);
  EXPECT_THAT(warning_codes(stats), testing::IsEmpty());
  stats.brokers[1].report.role = wire::BrokerRole::down;
  EXPECT_EQ(node::warnings_of(stats).at(0).risk, "The cluster survives only 1 more failure.");
  stats.brokers[4].report.role = wire::BrokerRole::down;
  EXPECT_EQ(node::warnings_of(stats).at(0).problem, "Brokers 2 and 5 are down");
  EXPECT_EQ(node::warnings_of(stats).at(0).risk, "One more failure can stop the cluster.");
}

TEST(Warnings, AMissingLeaderIsBlamedOnItsCause) {
  node::Stats stats = stats_of_voters(3);
  stats.role = node::Role::follower;
  stats.leader.reset();
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("electing"));
  stats.leaderless_for = 5s;
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("no_leader"));
  stats.health.has_zookeeper = stats.brokers[0].health->has_zookeeper = false;
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("no_zookeeper"));
  stats.brokers[1].report.role = stats.brokers[2].report.role = wire::BrokerRole::down;
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("no_majority", "no_zookeeper"));
}

TEST(Warnings, TheWorstComesFirst) {
  node::Stats stats = stats_of_voters(2);
  stats.configuration.level = Level::one;
  stats.topic_count = 90;
  stats.history.room = {.budget = {1000, 1000}, .promised = {801, 1}};
  stats.brokers[0].health->disk_responds = false;
  stats.brokers[1].health->has_room = false;
  EXPECT_THAT(warning_codes(stats),
              testing::ElementsAre("disk_full", "disk_stalled", "topic_limit", "history_budget",
                                   "even_voters", "old_level"));
}

TEST(Warnings, OnlyReadersThatAreBothLateAndNearALimitAreNamedAndOnlyAFew) {
  node::Stats stats = stats_of_voters(1);
  stats.durables.listed = {durable_at("a", 74, 1h), durable_at("b", 100, 1s)};
  EXPECT_THAT(warning_codes(stats), testing::IsEmpty());
  stats.durables.listed.assign(10, durable_at("c", 75, 2s));
  EXPECT_THAT(warning_codes(stats), testing::SizeIs(3));
  EXPECT_THAT(node::warnings_of(stats).back().problem, testing::HasSubstr("7 more"));
}

TEST(Warnings, AHoldIsNotBlamedForABudgetThatOthersHaveFilled) {
  node::Stats stats = stats_of_voters(1);
  stats.history.room = {.budget = {1000, 1000}, .promised = {1001, 1}};
  stats.durables.listed = {durable_at("a", 100, 1h)};
  stats.durables.listed[0].details->holds = true;
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("history_budget"));
  stats.history.room.promised = {760, 1};
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("durable_near_limit", "history_budget"));
}

TEST(Warnings, EachRemedyNamesTheLimitThatIsNearest) {
  node::Stats stats = stats_of_voters(1);
  stats.history.room = {.budget = {1000, 100}, .promised = {10, 80}};
  stats.durables.listed = {durable_at("a", 80, 1h)};
  stats.durables.listed[0].details->holds = true;
  EXPECT_THAT(warning_codes(stats), testing::ElementsAre("history_budget", "durable_near_limit"));
  EXPECT_THAT(
      node::warnings_of(stats),
      testing::Each(testing::Field(&wire::Warning::remedy, testing::HasSubstr("--max-batches"))));
}

TEST(Heartbeat, ABusyClientStillReportsWhatItHasReceived) {
  client::Effects out;
  client::Heartbeat heartbeat(out);
  heartbeat.on_delivery(Bytes(std::string("m")));
  for (Instant now{}; now < Instant(2s); now += 50ms) {
    heartbeat.on_sent(now);
    heartbeat.tick(now);
  }
  EXPECT_EQ(out.send.size(), 1U);
}

TEST(Warnings, AKeyIsToldNothingOfTopicsThatItMayNotSee) {
  node::Stats stats = stats_of_voters(1);
  stats.durables.listed = {durable_at("mine", 90, 1h), durable_at("secret", 90, 1h)};
  stats.groups.listed = {{.id = {"g", "secret"}, .dead = 1}};
  stats.lag.listed = {{.pattern = "secret", .backlog = {.lost = 1}}};
  stats.gateways.listed = {{.publisher = "secret", .live = false}};
  EXPECT_EQ(node::report_status(stats, *node::Rights::all()).warnings->size(), 5U);
  const wire::StatusReport report = node::report_status(stats, {.subscribe = {"mine"}});
  ASSERT_EQ(report.warnings->size(), 1U);
  EXPECT_THAT(report.warnings->front().problem, testing::HasSubstr("'mine'"));
}

TEST(Incidents, OneDatesFromItsStartAndNeitherABlinkNorTheBrokersOwnStartIsOne) {
  node::IncidentLog incidents;
  const auto observe = [&](Duration time, bool is_well) {
    incidents.set_time(Instant(time), WallTime(time));
    incidents.observe(node::Incident::Kind::no_leader, is_well);
  };
  observe(0s, false);
  observe(5s, true);
  observe(6s, false);
  observe(6100ms, true);
  EXPECT_THAT(incidents.all(), testing::IsEmpty());
  observe(7s, false);
  observe(9s, false);
  EXPECT_FALSE(incidents.all().at(0).is_over);
  observe(10s, true);
  EXPECT_THAT(incidents.all(),
              testing::ElementsAre(testing::FieldsAre(node::Incident::Kind::no_leader, BrokerId{},
                                                      WallTime(7s), Duration(3s), true)));
}

TEST(Names, NoneCanTurnTheRestOfALogLineRound) {
  const std::string override{'a', '\xe2', '\x80', '\xae'};
  EXPECT_ERROR(check_topic_name(override), R"('a\xe2\x80\xae' holds a control character)");
  ASSERT_OK(check_topic_name("مباراة/משחק"));
}

}  // namespace
}  // namespace tanist
