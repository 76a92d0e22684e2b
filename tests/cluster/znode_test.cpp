#include <algorithm>

#include "coordination/zookeeper/acl_updater.hpp"
#include "coordination/zookeeper/claim_mirror.hpp"
#include "coordination/zookeeper/leader_watch.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

class Znodes : public ClusterTest {
 protected:
  void SetUp() override {
    ClusterTest::SetUp();
    open_session();
  }

  void open_session() {
    session.emplace(*zk::parse_location(zookeeper), [] {});
    await("ZooKeeper", [&] { return session->is_connected(); });
  }

  /// Waits until the values of the znode's children, by name, are these.
  void await_children(const std::string& path, const Lines& values) {
    await("the znodes under " + path, [&] {
      auto names = session->children(path);
      if (!names) return false;
      std::ranges::sort(*names);
      return std::ranges::equal(*names, values,
                                [&](const std::string& name, const std::string& value) {
                                  const auto znode = session->read(path + "/" + name);
                                  return znode && *znode && (*znode)->data == value;
                                });
    });
  }

  void await_leader_znode() {
    await("the leader znode", [&] {
      const auto stored = zk::load<zk::LeaderRecord>(*session, zk::leader_path);
      return stored && stored->record &&
             stored->record->endpoint == cluster.plan().endpoint(leader().id);
    });
  }

  static std::string claim(const std::string& name, int strength, bool owner) {
    return fmt::format(
        R"({{"publisher":"{}","strength":{},"owner":{},"shared":false,"version":1}})", name,
        strength, owner);
  }

  /// Mirrors them under a chroot, as a leader would.
  void mirror(const zk::ClaimsByTopic& topics, bool all_fit) {
    zk::Session own(*zk::parse_location(zookeeper + "/mirror"), [] {});
    await("ZooKeeper", [&] { return own.is_connected(); });
    must(own.ensure(zk::leader_path));
    zk::ClaimMirror mirror;
    EXPECT_EQ(static_cast<bool>(mirror.update({true, {}, topics, true})), all_fit);
    for (;;) {
      const Result<bool> more = mirror.advance(own, 0);
      if (!more) throw std::runtime_error(more.error().message);
      if (!*more) return;
    }
  }

  static wire::ClaimReport claim_of(std::string publisher, std::uint64_t seniority) {
    wire::ClaimReport claim{};
    claim.publisher = std::move(publisher);
    claim.seniority = decltype(claim.seniority){seniority};
    return claim;
  }

  std::optional<zk::Session> session;
};

TEST_F(Znodes, FollowTheLiveClaimsThroughAFailover) {
  const std::string path = "/tanist/topics/a%2F%F0%9F%8C%A1";
  Client client = connect();
  Publisher weak = client.publisher("a/🌡", {.name = "\"weak\"", .lease = 30s});
  const auto strong = spawn({"pub", "a/🌡", "--name", "strong", "--strength", "7"});
  await_children(path, {claim(R"(\"weak\")", 0, false), claim("strong", 7, true)});

  kill_leader();
  await_leader_znode();
  must(strong->process().kill());
  await_children(path, {claim(R"(\"weak\")", 0, true)});
  weak.close();
  await_children("/tanist/topics", {});
}

TEST_F(Znodes, AWatchThatHasPutOffItsReadCanBeHurried) {
  std::atomic<Epoch> seen{};
  zk::LeaderWatch watch(*zk::parse_location(zookeeper), [&](const Result<zk::LeaderRecord>& one) {
    if (one) seen = one->epoch;
  });
  await("the first leader", [&] { return watch.is_connected() && seen != Epoch{}; });
  const Epoch first = seen;
  watch.set_delay(24h);
  watch.hurry();  // Too early to count.
  kill_leader();
  await_leader_znode();
  EXPECT_EQ(seen.load(), first);
  await("the next leader", [&] {
    watch.hurry();
    return seen > first;
  });
}

TEST_F(Znodes, ComeBackWhenZooKeeperReturnsEmpty) {
  Client client = connect();
  Publisher publisher = client.publisher("t", {.name = "p"});
  must(cluster.kill(cluster.zookeepers()));
  fs::remove_all(cluster.folder(cluster.zookeepers().front()));
  must(cluster.start(cluster.zookeepers()));
  EXPECT_EQ(publisher.publish("meanwhile").status, Status::committed);

  open_session();
  await_children("/tanist/topics/t", {claim("p", 0, true)});
  await_leader_znode();
  await("the brokers", [&] {
    const auto brokers = session->children(zk::brokers_path);
    return brokers && brokers->size() == 3;
  });
  const std::uint64_t epoch = client.status().epoch;
  kill_leader();
  EXPECT_GT(client.status().epoch, epoch);
}

TEST_F(Znodes, KeepUpWithMoreClaimsThanOneRequestHolds) {
  Client client = connect();
  client.status();
  std::vector<Publisher> publishers;
  publishers.reserve(1000);
  must(cluster.pause(cluster.zookeepers()));
  // A space takes three bytes in a path, which makes 1.5 MiB of writes.
  for (int made = 0; made < 1000; ++made)
    publishers.push_back(client.publisher(fmt::format("{:>250}", made)));
  must(cluster.resume(cluster.zookeepers()));
  open_session();
  await("the last claim", [&] {
    const auto claims =
        session->children("/tanist/topics/" + zk::escape(fmt::format("{:>250}", 999)));
    return claims && claims->size() == 1;
  });
  client.close();
  await_children("/tanist/topics", {});
}

TEST_F(Znodes, TheMostTopicsWithTheLongestNamesLeaveZooKeeperFitForAnElection) {
  zk::ClaimsByTopic topics;
  for (std::uint64_t made = 0; made < 100'000; ++made)
    topics[fmt::format("{:\">255}", made)] = {claim_of(std::string(255, '\\'), made)};
  mirror(topics, false);
  const auto listed = session->children("/mirror" + zk::topics_path);
  ASSERT_OK(listed);
  EXPECT_GT(listed->size(), 10'000U);

  const std::uint64_t epoch = connect().status().epoch;
  kill_leader();
  EXPECT_GT(connect().status().epoch, epoch);
}

TEST_F(Znodes, OfTooManyClaimsOnOneTopicTheBestAreShown) {
  zk::ClaimsByTopic topics;
  for (std::uint64_t made = 0; made < 100'000; ++made)
    topics["t"].push_back(claim_of(std::string(255, '"'), made));
  mirror(topics, false);
  const std::string path = "/mirror/tanist/topics/t";
  EXPECT_EQ(session->children(path)->size(), zk::ClaimMirror::max_claims_per_topic);
  const wire::ClaimReport& best = topics["t"].front();
  EXPECT_EQ(session->read(path + "/" + zk::claim_name(best))->value().data, zk::encode(best));

  mirror({}, true);
  EXPECT_THAT(*session->children("/mirror/tanist/topics"), IsEmpty());
}

TEST_F(Znodes, ALargeTreeIsProtectedInManyShortSteps) {
  zk::ClaimsByTopic topics;
  for (std::uint64_t made = 0; made < 100; ++made)
    topics[std::to_string(made)] = {claim_of("p", made)};
  mirror(topics, true);
  zk::Location location = *zk::parse_location(zookeeper + "/mirror");
  location.password = "secret";
  zk::Session keyed(location, [] {});
  await("ZooKeeper", [&] { return keyed.is_connected(); });

  zk::AclUpdater updater;
  updater.begin(zk::root_path);
  int steps = 1;
  while (*updater.advance(keyed)) ++steps;
  EXPECT_GT(steps, 3);
  for (const auto& [topic, claims] : topics) {
    const std::string path =
        fmt::format("/mirror/tanist/topics/{}/{}", topic, zk::claim_name(claims[0]));
    EXPECT_FALSE(session->write({zk::Write::Kind::set, path, "changed"})) << path;
  }
}

TEST_F(Znodes, AChrootHoldsAClusterOfItsOwn) {
  const std::string chrooted = zookeeper + "/other/cluster";
  const Child lone(
      {sibling_program("tanistd"), "--id", "9", "--voters", "9", "-z", chrooted, "--data-dir",
       sandbox.dir() / "lone", "--listen", cluster.plan().endpoint(9), "--http", "off"},
      sandbox.dir());
  EXPECT_EQ(Client(chrooted, {.timeout = patience}).status().leader, 9U);
  EXPECT_THAT(*session->children("/other/cluster/tanist/brokers"), ElementsAre("9"));
  EXPECT_EQ(connect().status().brokers.size(), 3U);
}

}  // namespace
}  // namespace tanist::deploy
