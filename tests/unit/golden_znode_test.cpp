// The paths and the values of znodes, in format 1.
#include "coordination/zookeeper/znodes.hpp"
#include "tests/unit/golden.hpp"

namespace tanist::golden {
namespace {

constexpr ClusterId cluster_id{0xc105'7e20'0000'0001};
constexpr FolderId folder_id{0x00f0'1de2'0000'0002};

template <class Record>
void expect_znode(const Record& record, std::string_view text) {
  EXPECT_EQ(zk::encode(record), text);
  expect_value(zk::decode<Record>(text), record);
}

TEST(GoldenZnodes, HaveTheirPaths) {
  EXPECT_EQ(zk::root_path, "/tanist");
  EXPECT_EQ(zk::cluster_path, "/tanist/cluster");
  EXPECT_EQ(zk::epoch_path, "/tanist/epoch");
  EXPECT_EQ(zk::leader_path, "/tanist/leader");
  EXPECT_EQ(zk::brokers_path, "/tanist/brokers");
  EXPECT_EQ(zk::broker_path(BrokerId{12}), "/tanist/brokers/12");
  EXPECT_EQ(zk::topics_path, "/tanist/topics");
  EXPECT_EQ(zk::escape(".aZ9-_./ %\xc3\xa9"), "%2EaZ9-_.%2F%20%25%C3%A9");
  EXPECT_EQ(zk::claim_name({.seniority = Index{19}}), "claim-00000000000000000019");
}

TEST(GoldenZnodes, TheClusterHasItsText) {
  expect_znode(
      zk::ClusterRecord{.id = cluster_id,
                        .configuration = {Level::one, {BrokerId{2}, BrokerId{3}, BrokerId{5}}},
                        .founders = {folder_id, FolderId{7}}},
      R"({"cluster":"c1057e2000000001","voters":[2,3,5],)"
      R"("founders":["00f01de200000002","0000000000000007"],"version":1})");
}

TEST(GoldenZnodes, TheEpochHasItsText) {
  expect_znode(zk::EpochRecord{.epoch = Epoch{12}}, R"({"epoch":12,"version":1})");
}

TEST(GoldenZnodes, TheLeaderHasItsTextWithAndWithoutAKey) {
  zk::LeaderRecord leader{
      .cluster = cluster_id, .epoch = Epoch{12}, .broker = BrokerId{3}, .endpoint = "tcp://a:1"};
  const std::string front =
      R"({"epoch":12,"broker":3,"endpoint":"tcp://a:1","cluster":"c1057e2000000001",)";
  expect_znode(leader, front + R"("version":1})");
  leader.key = "hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo=";
  expect_znode(leader,
               front + R"("key":"hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo=","version":1})");
}

TEST(GoldenZnodes, ABrokerHasItsText) {
  expect_znode(zk::BrokerRecord{.endpoint = "tcp://a:1",
                                .cluster = cluster_id,
                                .folder = folder_id,
                                .voters = {BrokerId{2}, BrokerId{3}, BrokerId{5}}},
               R"({"endpoint":"tcp://a:1","cluster":"c1057e2000000001",)"
               R"("folder":"00f01de200000002","voters":[2,3,5],"version":1})");
}

// Only other programs decode it.
TEST(GoldenZnodes, AClaimHasItsText) {
  EXPECT_EQ(zk::encode(wire::ClaimReport{.seniority = Index{19},
                                         .publisher = "ann",
                                         .strength = -3,
                                         .shared = false,
                                         .live = false,
                                         .owns = true}),
            R"({"publisher":"ann","strength":-3,"owner":true,"shared":false,"version":1})");
  EXPECT_EQ(zk::encode(wire::ClaimReport{.seniority = Index{19},
                                         .publisher = "bob",
                                         .strength = 4,
                                         .shared = true,
                                         .live = false,
                                         .owns = false}),
            R"({"publisher":"bob","strength":4,"owner":false,"shared":true,"version":1})");
}

}  // namespace
}  // namespace tanist::golden
