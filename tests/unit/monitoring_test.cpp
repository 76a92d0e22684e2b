#include "broker/server/monitoring/labels.hpp"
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

TEST(Names, NoneCanTurnTheRestOfALogLineRound) {
  const std::string override{'a', '\xe2', '\x80', '\xae'};
  EXPECT_ERROR(check_topic_name(override), R"('a\xe2\x80\xae' holds a control character)");
  ASSERT_OK(check_topic_name("مباراة/משחק"));
}

}  // namespace
}  // namespace tanist
