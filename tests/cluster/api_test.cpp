#include <atomic>
#include <csignal>
#include <future>
#include <latch>
#include <thread>

#include "coordination/base/units.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

using testing::ThrowsMessage;

struct Api : ClusterTest {
  Client client = connect();
};

TEST_F(Api, APublishStraightAfterSubscribeIsDeliveredToThatTopicOnly) {
  Publisher sports = client.publisher("sports", {.name = "p"});
  Publisher sport = client.publisher("sport");
  ASSERT_EQ(sports.publish("before").offset, 0U);
  Subscription exact = client.subscribe("sport");
  Subscription feed = client.subscribe("sports");
  const auto before = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  sports.publish(std::string("a\0b", 3));
  sport.publish("singular");

  const Message message = feed.next(patience).value();
  EXPECT_EQ(message.payload(), std::string("a\0b", 3));
  EXPECT_EQ(message.offset(), 1U);
  EXPECT_EQ(message.topic(), "sports");
  EXPECT_EQ(message.publisher(), "p");
  EXPECT_GE(message.sent_at(), before);
  EXPECT_THAT(take(exact, 1), ElementsAre("singular"));
  EXPECT_FALSE(feed.next(0ms));
}

TEST_F(Api, EveryStartJoinsTheLiveStream) {
  Publisher publisher = client.publisher("t");
  for (const char* payload : {"a", "b", "c"}) publisher.publish_async(payload);
  publisher.flush();
  Subscription oldest = client.subscribe("t", {.start = Oldest{}});
  Subscription last = client.subscribe("t", {.start = Last{1}});
  Subscription from = client.subscribe("t", {.start = From{1}});
  Subscription windows = client.subscribe("t", {.history = 4});
  publisher.publish("d");
  EXPECT_THAT(take(oldest, 4), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(take(last, 2), ElementsAre("c", "d"));
  EXPECT_THAT(take(from, 3), ElementsAre("b", "c", "d"));
  EXPECT_EQ(windows.next_window(patience).value().front().payload(), "a");
}

TEST_F(Api, RolesAndConnectionsAreReportedThroughAFailover) {
  std::atomic<int> connections = 0;
  std::vector<std::string> roles;
  Client other = connect({.on_connection = [&](const ConnectionChange& change) {
    connections += change.connected ? 1 : 0;
  }});
  Publisher owner = client.publisher("t", {.name = "a", .lease = 30s});
  Publisher standby =
      other.publisher("t", {.name = "b", .lease = 30s, .on_role = [&](const RoleChange& change) {
                              roles.push_back(to_string(change.role) + (" " + change.owner));
                            }});
  kill_leader();
  EXPECT_EQ(standby.publish("refused").status, Status::standby);
  EXPECT_TRUE(owner.close());
  EXPECT_EQ(owner.publish("closed").status, Status::rejected);
  EXPECT_EQ(standby.publish("accepted").offset, 0U);
  standby.flush();
  EXPECT_THAT(roles, ElementsAre("standby a", "owner b"));
  EXPECT_GE(connections, 2);
}

TEST_F(Api, SharedPublishersAllGetThroughAndKeepOutAnExclusiveOne) {
  Publisher one = client.publisher("hub", {.shared = true});
  Publisher two = client.publisher("hub", {.shared = true});
  EXPECT_EQ(two.publish("2").offset, 0U);
  EXPECT_EQ(one.publish("1").offset, 1U);
  EXPECT_THAT([&] { return client.publisher("hub"); },
              ThrowsMessage<Exception>(HasSubstr("is shared")));
}

TEST_F(Api, AFrozenOwnerLosesTheTopicAndGetsItBack) {
  const auto owner = spawn({"pub", "t", "--name", "owner", "--lease", "200ms"});
  await("its claim", [&] { return client.owners("t").owner == "owner"; });
  Publisher standby = client.publisher("t");
  must(owner->process().pause());
  await("the takeover", [&] { return standby.role() == Role::owner; });
  EXPECT_FALSE(client.owners("t").claims.at(0).live);
  owner->process().signal(SIGCONT);
  await("the return", [&] { return standby.role() == Role::standby; });
}

TEST_F(Api, TheLargestMessageCrossesAndALargerOneIsRejected) {
  Publisher publisher = client.publisher("t");
  Subscription feed = client.subscribe("t");
  EXPECT_THAT(publisher.publish(std::string(16_MiB + 1, 'x')).cause, HasSubstr("limit of 16MiB"));
  const std::string largest(16_MiB, 'y');
  EXPECT_EQ(publisher.publish(largest).offset, 0U);
  EXPECT_TRUE(feed.next(patience).value().payload() == largest);
}

TEST_F(Api, APublisherThatIsTooFarAheadWaitsAndItsMessagesTimeOut) {
  Publisher publisher = client.publisher("t", {.timeout = 300ms, .max_unanswered_bytes = 1_KiB});
  must(cluster.pause(cluster.brokers()));
  std::atomic<int> unknown = 0;
  const auto count = [&](const Receipt& receipt) {
    unknown += receipt.status == Status::unknown ? 1 : 0;
  };
  const Instant began = steady_now();
  for (int sent = 0; sent < 2; ++sent) publisher.publish_async(std::string(2_KiB, 'x'), count);
  EXPECT_GE(steady_now() - began, 300ms) << "the second waits until the first has timed out";
  publisher.flush();
  EXPECT_EQ(unknown, 2);
  must(cluster.resume(cluster.brokers()));
}

TEST_F(Api, AStuckHandlerHoldsUpNobodyAndIsLaterServedFromDisk) {
  constexpr int messages = 600;
  std::latch stuck(1);
  std::atomic<int> in_order = 0;
  Client slow = connect();
  Publisher lease_holder = slow.publisher("own", {.name = "slow"});
  std::atomic<bool> rival_took_over = false;
  const Publisher rival = client.publisher("own", {.on_role = [&](const RoleChange& change) {
                                             rival_took_over =
                                                 rival_took_over || change.role == Role::owner;
                                           }});
  const Subscription behind = slow.subscribe("t", {}, [&](const Message& message) {
    stuck.wait();
    in_order += std::cmp_equal(message.offset(), in_order.load()) ? 1 : 0;
  });
  Subscription brisk = client.subscribe("t");
  Publisher publisher = client.publisher("t");
  for (int sent = 0; sent < messages; ++sent) publisher.publish_async(std::string(100_KiB, 'x'));
  EXPECT_EQ(take(brisk, messages).size(), 600U);
  EXPECT_EQ(lease_holder.publish("still here").status, Status::committed);
  Subscription quiet = client.subscribe("quiet");
  EXPECT_FALSE(quiet.next(2 * PublisherOptions{}.lease));
  EXPECT_FALSE(rival_took_over);
  stuck.count_down();
  await("the slow reader", [&] { return in_order == messages; });
}

TEST_F(Api, ThreadsShareAPublisherAndEachKeepsItsOrder) {
  Publisher publisher = client.publisher("t");
  const auto send = [&] {
    std::vector<std::uint64_t> offsets(200);
    for (std::uint64_t& offset : offsets) offset = publisher.publish("m").offset.value();
    return std::ranges::is_sorted(offsets);
  };
  auto other = std::async(std::launch::async, send);
  EXPECT_TRUE(send());
  EXPECT_TRUE(other.get());
  EXPECT_EQ(client.topics().at(0).next_offset, 400U);
}

TEST_F(Api, ACallbackMayThrowPublishAndDestroyItsOwnClient) {
  std::promise<std::string> error;
  std::promise<void> destroyed;
  std::optional<Client> own =
      connect({.on_error = [&](const Exception& thrown) { error.set_value(thrown.what()); }});
  Publisher echo = own->publisher("echo");
  const Subscription feed = own->subscribe("t", {}, [&](const Message& message) {
    if (message.offset() == 0) throw std::runtime_error("oops");
    echo.publish(message.payload());
    own.reset();
    destroyed.set_value();
  });
  EXPECT_EQ(tanist({"pub", "t", "first", "second"}).code, 0);
  EXPECT_EQ(error.get_future().get(), "a callback threw: oops");
  destroyed.get_future().wait();
  EXPECT_FALSE(feed.is_open());
  EXPECT_THAT(tanist({"history", "echo"}).output, ElementsAre("second"));
}

TEST_F(Api, ClosingTheClientWakesAWaitingCallAndReleasesItsClaims) {
  Publisher publisher = client.publisher("t");
  Subscription feed = client.subscribe("quiet");
  auto waiting =
      std::async(std::launch::async, [&] { return feed.next(std::chrono::milliseconds::max()); });
  publisher.publish_async("last words");
  client.close();
  EXPECT_FALSE(waiting.get());
  EXPECT_THAT([&] { client.status(); }, ThrowsMessage<Exception>(HasSubstr("closed")));
  EXPECT_THAT(connect().owners("t").claims, IsEmpty());
  EXPECT_THAT(tanist({"history", "t"}).output, ElementsAre("last words"));
}

TEST_F(Api, TheExamplesRun) {
  EXPECT_THAT(run({"../examples/publish", zookeeper}).output,
              testing::Contains("Spurs: committed"));
  EXPECT_THAT(run({"../examples/publish_async", zookeeper}).output,
              ElementsAre("100000 committed"));
  for (const auto& [example, line] :
       {std::pair{"pull", "2 Warriors"}, {"subscribe", "primary: Warriors"}}) {
    Child child({sibling_program("../examples") / example, zookeeper}, sandbox.dir());
    await(example, [&] { return child.lines().size() == 3; });
    child.close_input();
    EXPECT_EQ(child.wait(patience), 0);
    EXPECT_EQ(child.lines().back(), line);
  }
}

TEST_F(Api, AnEventLoopCanPublishAndPullWithoutBlocking) {
  std::atomic<int> wake_ups = 0;
  Subscription feed = client.subscribe("t", {.on_readable = [&] { ++wake_ups; }});
  Publisher publisher = client.publisher("t", {.max_unanswered_bytes = 1});
  EXPECT_TRUE(publisher.wait_for_room(0ms));
  must(cluster.pause(cluster.brokers()));
  publisher.publish_async("m");
  EXPECT_FALSE(publisher.wait_for_room(0ms));
  EXPECT_EQ(wake_ups, 0);

  must(cluster.resume(cluster.brokers()));
  EXPECT_TRUE(publisher.wait_for_room(30s));
  await("the wake-up", [&] { return wake_ups > 0; });
  EXPECT_EQ(feed.next(0ms).value().payload(), "m");
}

}  // namespace
}  // namespace tanist::deploy
