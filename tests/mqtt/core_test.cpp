#include "client/mqtt/state/snapshot_finder.hpp"
#include "coordination/base/random.hpp"
#include "tests/matchers.hpp"
#include "tests/mqtt/sim/bad_input.hpp"

namespace tanist::mqtt {
namespace {

/// All names of one to `depth` of these levels.
std::vector<std::string> names_of(const std::vector<std::string>& levels, int depth) {
  std::vector<std::string> names = levels;
  if (depth == 1) return names;
  for (const std::string& rest : names_of(levels, depth - 1)) {
    for (const std::string& level : levels) {
      if (level != "#") names.push_back(fmt::format("{}/{}", level, rest));
    }
  }
  return names;
}

TEST(MqttFilters, TwoOverlapJustIfSomeTopicMatchesBoth) {
  const std::vector<std::string> topics = names_of({"a", "b", ""}, 4);
  const std::vector<std::string> filters = names_of({"a", "b", "", "+", "#"}, 3);
  for (const std::string& one : filters) {
    for (const std::string& other : filters) {
      const auto matches_both = [&](const auto& topic) {
        return matches(one, topic) && matches(other, topic);
      };
      ASSERT_EQ(overlap(one, other), std::ranges::any_of(topics, matches_both))
          << one << " " << other;
    }
  }
}

class MqttTable : public testing::Test {
 protected:
  Applied apply(int gateway, Change change, Duration later = 0s) {
    now_ += later;
    const Numbered record{GatewayId(gateway), numbers_[gateway]++, std::move(change)};
    ++next_;
    return table_.apply(record, {Offset{next_}, Index{next_}, now_}).value();
  }

  ConnectionKey connect(int gateway, std::uint32_t expiry_seconds, std::optional<Will> will = {}) {
    const Connected record{"c", "", false, expiry_seconds, ProducerId{1}, std::move(will)};
    return {"c", apply(gateway, record).place.offset};
  }

  const SessionTable& table() const { return table_; }

 private:
  SessionTable table_;
  std::map<int, std::uint64_t> numbers_;
  std::uint64_t next_ = 0;
  Duration now_{};
};

TEST_F(MqttTable, AStepOfTheWallClockCostsASessionAMinuteAtMost) {
  apply(1, Disconnected{connect(1, 100), false, 100});
  apply(1, Heartbeat{}, 24h);
  apply(1, Heartbeat{}, -48h);
  apply(1, Heartbeat{}, 39s);
  EXPECT_NE(table().find("c"), nullptr);
  apply(1, Heartbeat{}, 1s);
  EXPECT_EQ(table().find("c"), nullptr);
}

TEST_F(MqttTable, AWillThatIsDuePassesFromADeadGatewayToItsSurvivor) {
  const ConnectionKey lost = connect(1, 0, Will{{"t", "gone"}});
  const Offset due_since = apply(1, Disconnected{lost, true, 0}).place.offset;
  for (std::size_t count = 0; count < SessionTable::fatal_heartbeats; ++count) {
    EXPECT_EQ(table().wills().all().at(lost).gateway, GatewayId{1});
    apply(2, Heartbeat{});
  }
  EXPECT_THAT(table().wills().due(), testing::ElementsAre(lost));
  EXPECT_EQ(table().wills().all().at(lost).gateway, GatewayId{2});
  EXPECT_EQ(table().wills().all().at(lost).stage_since, due_since);
}

TEST_F(MqttTable, AWillIsDroppedIfItsClientReturnsAndItsGatewaySaysNothing) {
  connect(1, 100, Will{{"t", "gone"}});
  connect(2, 100);
  apply(2, Heartbeat{});
  EXPECT_TRUE(table().wills().is_unsettled("c"));
  apply(2, Heartbeat{});
  EXPECT_TRUE(table().wills().all().empty());
}

TEST_F(MqttTable, AConnectionThatHasBeenTakenOverReplacesNoRetainedMessage) {
  const ConnectionKey old = connect(1, 100);
  EXPECT_TRUE(apply(2, Retained{{"t", "new"}, connect(2, 100)}).is_accepted);
  EXPECT_FALSE(apply(1, Retained{{"t", "old"}, old}).is_accepted);
  EXPECT_EQ(table().retained().all().at("t").message.payload, "new");
}

TEST_F(MqttTable, EmptyUserPropertiesCountForTheMemoryThatTheyTake) {
  apply(1, Retained{{.topic = "t", .payload = "x", .properties{.user{1000, UserProperty{}}}}});
  EXPECT_GT(table().retained().bytes(), 1000 * sizeof(UserProperty));
}

TEST(MqttSnapshots, AStaleOrUnfinishedOneIsPassedOver) {
  const std::string bytes = SessionTable().snapshot();
  const auto part = [&](int gateway, std::uint64_t taken_at, std::uint32_t count) {
    return encode_record(SnapshotPart{GatewayId(gateway), Offset{taken_at}, 0, count, bytes});
  };
  SnapshotFinder finder;
  finder.add(Offset{10}, "not a record");
  finder.add(Offset{11}, part(1, 9, 1));
  EXPECT_FALSE(finder.finish(Offset{12})) << "the record at 9 is gone";
  finder.add(Offset{12}, part(2, 11, 1));
  finder.add(Offset{13}, part(1, 10, 1));
  finder.add(Offset{14}, part(3, 13, 2));
  const Result<Checkpoint> found = finder.finish(Offset{15});
  ASSERT_OK(found);
  EXPECT_EQ(found->next, Offset{11});
}

TEST(MqttBadInput, DamagedPacketsLeaveNothingBehindAndHarmNobody) {
  Random random(20);
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = sim::sample_conversation();
    for (std::uint64_t left = random.below(4); left > 0; --left)
      bytes[random.below(bytes.size())] = static_cast<char>(random.below(round % 2 == 0 ? 256 : 4));
    bytes.resize(std::min(bytes.size(), random.below(3 * bytes.size())));
    ASSERT_NO_THROW(sim::run_bytes(bytes)) << "round " << round;
  }
}

TEST(MqttBadInput, TheSampleThatIsDamagedIsItselfAllTaken) {
  EXPECT_EQ(sim::run_bytes(sim::sample_conversation()), 3);
}

}  // namespace
}  // namespace tanist::mqtt
