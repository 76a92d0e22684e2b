// What the MQTT gateway uses of the library beyond its public API.
#include "client/src/internals.hpp"

#include <future>

#include "coordination/base/names.hpp"
#include "deploy/cluster/restoring.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

using client::Internals;
using ClientInternals = ClusterTest;

Receipt publish_once(Client& client, Publisher& publisher, std::string_view payload,
                     std::uint64_t sequence) {
  const auto receipt = std::make_shared<std::promise<Receipt>>();
  client::Burst burst;
  burst.add(payload, {}, wire::ProducerSequence{7, sequence});
  EXPECT_FALSE(Internals::publish_all(
      publisher, burst,
      [receipt](std::uint64_t, const Receipt& given) { receipt->set_value(given); }));
  Internals::flush(client);
  return receipt->get_future().get();
}

TEST_F(ClientInternals, AnIdempotentMessageIsStoredOnceThroughAFailover) {
  Client first = connect();
  Client second = connect();
  Publisher one = first.publisher("t", {.shared = true});
  Publisher other = second.publisher("t", {.shared = true});
  EXPECT_EQ(Internals::max_message_bytes(first), 16_MiB);
  EXPECT_EQ(publish_once(first, one, "a", 10).offset, 0U);
  kill_leader();
  const Receipt again = publish_once(second, other, "a", 10);
  EXPECT_EQ(again.status, Status::committed);
  EXPECT_EQ(again.offset, std::nullopt);
  EXPECT_EQ(publish_once(second, other, "b", 11).offset, 1U);

  Publisher relay = first.publisher("live", {.relay = true});
  EXPECT_EQ(publish_once(first, relay, "c", 12).status, Status::rejected);
}

TEST_F(ClientInternals, ARestoredClusterKeepsEntriesAndProducers) {
  Client before = connect();
  Subscription feed = before.subscribe("t");
  Publisher publisher = before.publisher("t");
  publisher.publish("early");
  publish_once(before, publisher, "kept", 10);
  feed.next(patience);
  const std::uint64_t entry = Internals::entry_of(feed.next(patience).value());
  before.backup(sandbox.dir() / "backup");

  Sandbox restored({.brokers = 1});
  must(up_from_backup(restored.cluster(), sandbox.dir() / "backup", [] { return false; }));
  Client after = restored.cluster().connect({.timeout = patience});
  Publisher again = after.publisher("t");
  EXPECT_EQ(publish_once(after, again, "kept", 10).offset, std::nullopt);
  EXPECT_EQ(publish_once(after, again, "later", 11).offset, 2U);
  Subscription resumed = Internals::subscribe_from_entry(after, "t", {}, entry);
  EXPECT_EQ(Internals::entry_of(resumed.next(patience).value()), entry);
  EXPECT_GT(Internals::entry_of(resumed.next(patience).value()), entry);
}

TEST_F(ClientInternals, APublisherThatIsClosedWithoutWaitingStillGivesItsReceipts) {
  std::atomic<int> committed = 0;
  Client client = connect();
  Publisher publisher = client.publisher_async("t");
  for (int count = 0; count < 100; ++count) {
    publisher.publish_async("m", [&](const Receipt& receipt) {
      committed += receipt.status == Status::committed ? 1 : 0;
    });
  }
  Internals::close_async(std::move(publisher));
  await("the receipts", [&] { return committed == 100; });
  await("the release", [&] { return client.owners("t").claims.empty(); });
}

TEST_F(ClientInternals, AWildcardStartsAtAnEntryAndPassesOverTheJournal) {
  Client client = connect();
  Subscription journal = client.subscribe("$mqtt/#");
  client.publisher("/a").publish("early");
  client.publisher(mqtt_journal_topic).publish("start");
  const std::uint64_t entry = Internals::entry_of(journal.next(patience).value());
  for (const char* topic : {"a//b", "/a", "$mqtt/journal", "a/", "/"})
    client.publisher(topic).publish(topic);

  Subscription all = Internals::subscribe_from_entry(client, "#", {}, entry);
  EXPECT_THAT(take(all, 4), ElementsAre("a//b", "/a", "a/", "/"));
  Subscription pairs = Internals::subscribe_from_entry(client, "+/+", {}, entry);
  EXPECT_THAT(take(pairs, 3), ElementsAre("/a", "a/", "/"));
  Subscription rooted = Internals::subscribe_from_entry(client, "/#", {}, entry);
  EXPECT_THAT(take(rooted, 2), ElementsAre("/a", "/"));
  EXPECT_EQ(client.topics().front().topic, mqtt_journal_topic);

  Publisher relay = client.publisher("live", {.relay = true});
  relay.publish("sample");
  const Message sample = all.next(patience).value();
  EXPECT_EQ(sample.payload(), "sample");
  EXPECT_EQ(Internals::entry_of(sample), 0U);
}

TEST_F(ClientInternals, AGroupIsNamedAsASharedSubscriptionAndStartsAtAnEntry) {
  Client client = connect();
  Subscription feed = client.subscribe("a/b");
  Publisher publisher = client.publisher("a/b");
  publisher.publish("early");
  publisher.publish("job");
  feed.next(patience);
  const std::uint64_t entry = Internals::entry_of(feed.next(patience).value());

  Subscription dead = client.subscribe("$mqtt/dead/g");
  for (const std::string filter : {"a/+/#", "#"}) {
    const std::string group = "$share/g/" + filter;
    Worker worker = Internals::worker_from_entry(
        client, filter, {.group = group, .dead_letter = "$mqtt/dead/g"}, entry);
    Job job = worker.next(patience).value();
    EXPECT_EQ(job.message().payload(), "job");
    job.give_up("no");
    EXPECT_EQ(dead.next(patience).value().header("dead-group"), group);
    worker.close();
    EXPECT_EQ(client.groups().at(0).waiting, 0U);
    client.delete_group(group);
  }
}

}  // namespace
}  // namespace tanist::deploy
