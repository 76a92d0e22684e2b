#include "client/cli/line_splitter.hpp"
#include "client/src/core/core.hpp"
#include "client/src/loss_log.hpp"
#include "deploy/demo/audit.hpp"
#include "tests/matchers.hpp"

namespace tanist::client {
namespace {

using testing::ElementsAre;

template <class Wanted, class Variant>
std::vector<Wanted> all_of_type(const std::vector<Variant>& values) {
  std::vector<Wanted> found;
  for (const Variant& value : values) {
    if (const auto* wanted = std::get_if<Wanted>(&value)) found.push_back(*wanted);
  }
  return found;
}

/// A core that is connected, and whose broker is the test.
class ClientCore : public testing::Test {
 protected:
  void SetUp() override {
    connect(Epoch{1});
    publisher = core.claim({{"t", "p", 0, wire::ClaimKind::exclusive, 1s}, 1s});
    flush();
    reply(wire::ClaimStatus{publisher, true, "p"});
  }

  void flush() {
    Effects effects = core.flush();
    if (effects.redial) dialed = *effects.redial;
    sent.insert(sent.end(), effects.send.begin(), effects.send.end());
    for (Event& event : effects.events) events.push_back(std::move(event.what));
  }

  void reply(const wire::Reply& reply) {
    core.on_reply(reply);
    flush();
  }

  void connect(Epoch epoch) {
    core.on_leader({ClusterId{1}, epoch, "a"});
    flush();
    reply(wire::Welcome{epoch, BrokerId{1}, 100, {"a", "b"}});
  }

  void publish(std::string_view payload) {
    core.publish(publisher, {payload});
    flush();
  }

  void pass(Duration time) {
    for (const Instant end = now + time; now < end; flush()) {
      core.set_time(now += 10ms);
      core.tick();
    }
  }

  void lose_connection() {
    core.on_closed("reset");
    flush();
  }

  Duration wait_of_next_try() {
    while (dialed.empty()) pass(10ms);
    const Instant began = now;
    while (!dialed.empty()) pass(10ms);
    return now - began;
  }

  std::vector<PublishOutcome> outcomes() const {
    std::vector<PublishOutcome> all;
    for (const Settled& settled : all_of_type<Settled>(events))
      all.insert(all.end(), settled.count, settled.outcome);
    return all;
  }

  Core core{SessionId{1}, {}};
  Instant now{};
  HandleId publisher{};
  std::string dialed;
  std::vector<wire::Request> sent;
  std::vector<Event::What> events;
};

TEST_F(ClientCore, ALoneMessageLeavesAtOnceAndABurstGathers) {
  for (int made = 0; made < 100; ++made) publish("m");
  EXPECT_EQ(all_of_type<wire::Publish>(sent).size(), 3U);
  reply(wire::PublishAck{publisher, Sequence{0}, wire::PublishStatus::committed, Offset{0}});
  EXPECT_EQ(wire::check_batch(all_of_type<wire::Publish>(sent).at(3).batch.view())->count, 97U);
}

TEST(NewClientCore, AMessageThatWasPublishedBeforeTheLimitWasKnownTravelsAlone) {
  Core core{SessionId{1}, {}};
  const HandleId publisher = core.claim({{"t", "p", 0, wire::ClaimKind::exclusive, 1s}, 1s});
  core.publish(publisher, {std::string(2 * wire::message_floor_bytes, 'x')});
  core.on_leader({ClusterId{1}, Epoch{1}, "a"});
  core.flush();
  core.on_reply(wire::Welcome{Epoch{1}, BrokerId{1}, wire::message_floor_bytes, {"a"}});
  core.publish(publisher, {"small"});
  core.flush();
  core.on_reply(wire::ClaimStatus{publisher, true, "p"});
  EXPECT_EQ(all_of_type<wire::Publish>(core.flush().send).size(), 2U);
}

TEST_F(ClientCore, OnALongLinkAFeedDoesNotWaitForAnswers) {
  for (int tick = 1; tick <= 20; ++tick) {
    core.publish(publisher, {"m", WallTime(tick * 10ms)});
    flush();
  }
  EXPECT_EQ(all_of_type<wire::Publish>(sent).size(), 20U);
}

TEST_F(ClientCore, AFloodOverManyTopicsGathersToo) {
  std::vector<HandleId> publishers;
  while (publishers.size() < 2 * SendWindow::max_batches) {
    publishers.push_back(core.claim({{"t", "p", 0, wire::ClaimKind::shared, 1s}, 1s}));
    flush();
    reply(wire::ClaimStatus{publishers.back(), true, ""});
  }
  for (int round = 0; round < 10; ++round) {
    for (const HandleId next : publishers) core.publish(next, {"m", WallTime(round * 10ms)});
    flush();
  }
  EXPECT_EQ(all_of_type<wire::Publish>(sent).size(), SendWindow::max_batches);
  reply(wire::PublishAck{publishers[0], Sequence{0}, wire::PublishStatus::committed, Offset{0}});
  const wire::Publish next = all_of_type<wire::Publish>(sent).back();
  EXPECT_EQ(next.publisher, publishers[SendWindow::max_batches]);
  EXPECT_EQ(wire::check_batch(next.batch.view())->count, 10U);

  // However long the answers take, no message waits for more than a tick.
  pass(10ms);
  std::size_t messages = 0;
  for (const wire::Publish& batch : all_of_type<wire::Publish>(sent))
    messages += wire::check_batch(batch.batch.view())->count;
  EXPECT_EQ(messages, 10 * publishers.size());
}

TEST_F(ClientCore, BatchesGrowOnlyWhileTheLinkProvesQuick) {
  const auto largest_batch_of_a_flood = [&] {
    std::size_t largest = 0;
    for (int made = 0; made < 50'000; ++made) core.publish(publisher, {std::string(100, 'm')});
    flush();
    while (!sent.empty()) {
      const wire::Request request = sent.front();
      sent.erase(sent.begin());
      const auto* batch = std::get_if<wire::Publish>(&request);
      if (batch == nullptr) continue;
      largest = std::max(largest, batch->batch.size());
      reply(
          wire::PublishAck{publisher, batch->sequence, wire::PublishStatus::committed, Offset{0}});
    }
    return largest / 1_KiB;
  };
  EXPECT_LE(largest_batch_of_a_flood(), 64U);
  pass(10ms);
  EXPECT_THAT(largest_batch_of_a_flood(), testing::AllOf(testing::Ge(247U), testing::Le(248U)));
  pass(20ms);
  EXPECT_LE(largest_batch_of_a_flood(), 64U);
}

TEST_F(ClientCore, ARetryKeepsItsSequenceNumber) {
  publish("first");
  publish("second");
  reply(wire::PublishAck{publisher, Sequence{0}, wire::PublishStatus::committed, Offset{0}});
  sent.clear();
  connect(Epoch{2});
  EXPECT_TRUE(all_of_type<wire::Claim>(sent).at(0).resume);
  reply(wire::ClaimStatus{publisher, true, "p"});
  ASSERT_EQ(all_of_type<wire::Publish>(sent).size(), 1U);
  EXPECT_EQ(all_of_type<wire::Publish>(sent)[0].sequence, Sequence{1});
}

TEST_F(ClientCore, AnOversizedMessageIsRejectedInItsTurn) {
  publish("first");
  publish(std::string(101, 'x'));
  publish("third");
  reply(wire::PublishAck{publisher, Sequence{0}, wire::PublishStatus::committed, Offset{0}});
  reply(wire::PublishAck{publisher, Sequence{1}, wire::PublishStatus::standby, Offset{0}});
  EXPECT_THAT(outcomes(), ElementsAre(PublishOutcome::committed, PublishOutcome::rejected,
                                      PublishOutcome::standby));
}

TEST_F(ClientCore, AMessageTimesOutOnceAndNeverEarly) {
  publish("slow");
  pass(1s);
  EXPECT_THAT(outcomes(), ElementsAre());
  pass(20ms);
  reply(wire::PublishAck{publisher, Sequence{0}, wire::PublishStatus::committed, Offset{0}});
  EXPECT_THAT(outcomes(), ElementsAre(PublishOutcome::unknown));
}

TEST_F(ClientCore, WhenTheClaimIsGoneSentBatchesAreNotSentAgain) {
  publish("sent");
  sent.clear();
  reply(wire::ClaimEnded{publisher});
  EXPECT_FALSE(all_of_type<wire::Claim>(sent).at(0).resume);
  reply(wire::ClaimStatus{publisher, false, "other"});
  EXPECT_THAT(outcomes(), ElementsAre(PublishOutcome::unknown));
  EXPECT_TRUE(all_of_type<wire::Publish>(sent).empty());
}

TEST_F(ClientCore, WhatASubscriberMissesIsAnExactRange) {
  const HandleId feed = core.subscribe({{"t", {wire::StartKind::offset, 3, 0}}, 1_MiB});
  reply(wire::Subscribed{feed, {{{"t", Generation{1}, Offset{3}}, Offset{3}, Offset{10}}}});
  reply(wire::Skip{feed, "t", Generation{1}, Offset{9}});
  reply(wire::Deliver{feed, "t", Generation{1}, Offset{9}, Offset{10}, "p",
                      wire::batch_of_one({"nine"})});
  const Missed missed = std::get<Missed>(core.take(feed).value().what);
  EXPECT_EQ(std::pair(missed.from, missed.to), std::pair(Offset{3}, Offset{9}));
  connect(Epoch{2});
  EXPECT_EQ(all_of_type<wire::Subscribe>(sent).back().positions->at(0).next, Offset{10});
}

TEST_F(ClientCore, FireAndForgetDropsTheOldestAndHoldsNoMoreThanItsLimit) {
  core.on_closed("no cluster");
  publisher = core.claim(
      {.terms = {"t", "p", 0, wire::ClaimKind::exclusive, 1s}, .shed_above_bytes = 200_KiB});
  for (int made = 0; made < 10'000; ++made) {
    publish(std::string(100, 'x'));
    ASSERT_LE(core.unsettled_bytes(publisher), 200_KiB);
  }
  EXPECT_THAT(outcomes(), testing::AllOf(testing::Each(PublishOutcome::dropped),
                                         testing::SizeIs(testing::Gt(8000))));
}

TEST_F(ClientCore, ADeposedLeadersWelcomeIsTurnedDown) {
  core.on_leader({ClusterId{1}, Epoch{5}, "b"});
  reply(wire::Welcome{Epoch{4}, BrokerId{2}, 100, {}});
  EXPECT_FALSE(core.discovery().is_connected());
}

TEST_F(ClientCore, ALeaderThatHasOnlyPausedGetsEveryOtherTry) {
  reply(wire::Redirect{Epoch{1}, "", {"a", "b", "c"}});
  std::string tried;
  for (int attempt = 0; attempt < 6; ++attempt) {
    while (dialed.empty()) pass(10ms);
    tried += dialed;
    core.on_closed("refused");
    flush();
  }
  EXPECT_THAT(tried, testing::MatchesRegex("(a|[bc]a)+[bc]?"));
  EXPECT_THAT(tried, testing::HasSubstr("b"));
}

TEST_F(ClientCore, PatienceWithASilentLeaderGrowsButAGuessStaysWithinALease) {
  lose_connection();
  std::vector<Duration> waits(7);
  std::ranges::generate(waits, [&] { return wait_of_next_try(); });
  EXPECT_THAT(waits, ElementsAre(2s, 500ms, 4s, 500ms, 8s, 500ms, 8s));

  connect(Epoch{2});
  lose_connection();
  EXPECT_EQ(wait_of_next_try(), 2s);
}

TEST_F(ClientCore, PatienceWithGuessesGrowsWhileTheLeaderIsDead) {
  lose_connection();
  for (const Duration wanted : {500ms, 1000ms, 2000ms, 4000ms, 4000ms}) {
    while (dialed.empty()) pass(10ms);
    ASSERT_EQ(dialed, "a");
    lose_connection();
    EXPECT_EQ(wait_of_next_try(), wanted);
  }
}

TEST_F(ClientCore, ItWakesNoMoreOftenWhileItWaitsForAWelcome) {
  const Duration when_connected = core.tick_interval();
  core.on_closed("reset");
  EXPECT_LT(core.tick_interval(), when_connected);
  core.on_leader({ClusterId{1}, Epoch{2}, "b"});
  EXPECT_EQ(core.tick_interval(), when_connected);
}

TEST_F(ClientCore, AReplacedClusterEndsEveryHandle) {
  core.on_leader({ClusterId{2}, Epoch{1}, "a"});
  flush();
  EXPECT_THAT(all_of_type<Ended>(events).at(0).error->message, testing::HasSubstr("replaced"));
  EXPECT_EQ(dialed, "");
}

/// An inbox on the topic "t", whose broker and application are the test.
class InboxTest : public testing::Test {
 protected:
  static constexpr HandleId id{1};
  static constexpr Generation first{1};
  static constexpr Generation second{9};

  void open(wire::Interest interest, std::optional<std::uint64_t> max_lag = {}) {
    inbox.emplace(id, Inbox::Options{std::move(interest), 1_MiB, max_lag}, out);
    inbox->send_subscribe();
    resume_at(first, 0);
  }

  void resume_at(Generation generation, std::uint64_t next) {
    const Offset at{next};
    ASSERT_OK(inbox->on(wire::Subscribed{id, {{{"t", generation, at}, at, at}}}));
  }

  void deliver(Generation generation, std::uint64_t offset, std::uint64_t topic_end = 0) {
    ASSERT_OK(inbox->on(wire::Deliver{id, "t", generation, Offset{offset},
                                      Offset{std::max(topic_end, offset + 1)}, "p",
                                      wire::batch_of_one({"m"})}));
  }

  void skip_to(std::uint64_t to) { ASSERT_OK(inbox->on(wire::Skip{id, "t", first, Offset{to}})); }
  void delete_topic() { ASSERT_OK(inbox->on(wire::TopicDeleted{id, "t"})); }

  std::vector<std::string> take_all() {
    std::vector<std::string> taken;
    while (const std::optional<Item> item = inbox->take()) {
      if (const auto* delivered = std::get_if<Delivered>(&item->what)) {
        if (delivered->missed_from < delivered->from)
          taken.push_back(fmt::format("gap {}-{}", delivered->missed_from, delivered->from));
        taken.push_back(fmt::format("message {}", delivered->from));
      } else if (const auto* missed = std::get_if<Missed>(&item->what)) {
        taken.push_back(fmt::format("gap {}-{}", missed->from, missed->to));
      } else {
        taken.emplace_back("deleted");
      }
    }
    return taken;
  }

  /// Commits what it has acknowledged.
  std::uint64_t position() {
    for (int round = 0; round < 2; ++round) EXPECT_TRUE(inbox->on(wire::Acknowledged{id}));
    const auto sent = all_of_type<wire::Acknowledge>(out.send);
    return sent.empty() ? 0 : raw(sent.back().positions.at(0).next);
  }

  Effects out;
  std::optional<Inbox> inbox;
};

TEST_F(InboxTest, APositionPassesAGapOnceItIsToldAndAllBeforeItIsAcknowledged) {
  open({.pattern = "t", .durable = "d"});
  deliver(first, 0);
  deliver(first, 1);
  skip_to(5);
  take_all();
  inbox->acknowledge_gap("t", Offset{5});
  EXPECT_EQ(position(), 0U);
  inbox->acknowledge({"t", first, Offset{1}});
  EXPECT_EQ(position(), 1U);
  inbox->acknowledge({"t", first, Offset{2}});
  EXPECT_EQ(position(), 5U);

  deliver(first, 5);
  skip_to(8);
  take_all();
  inbox->acknowledge({"t", first, Offset{6}});
  EXPECT_EQ(position(), 6U);
  inbox->acknowledge_gap("t", Offset{8});
  EXPECT_EQ(position(), 8U);
}

TEST_F(InboxTest, AMessageOfALostBranchAcknowledgesNothing) {
  open({.pattern = "t", .durable = "d"});
  for (std::uint64_t offset = 0; offset < 3; ++offset) deliver(first, offset);
  ASSERT_OK(inbox->on(wire::Rewind{id, {"t", first, Offset{1}}}));
  deliver(first, 1);
  deliver(first, 2);
  std::vector<Item> items;
  while (auto item = inbox->take()) items.push_back(*item);
  ASSERT_EQ(items.size(), 6U);
  EXPECT_EQ(std::get<Rewound>(items[3].what).from, Offset{3});

  inbox->acknowledge({"t", first, Offset{3}, items[2].branch});
  EXPECT_EQ(position(), 0U);
  inbox->acknowledge({"t", first, Offset{2}, items[4].branch});
  EXPECT_EQ(position(), 2U);
}

TEST_F(InboxTest, OneThatWouldRatherFailNeverPassesAGap) {
  open({.pattern = "t", .durable = "d"}, 10);
  skip_to(5);
  take_all();
  inbox->acknowledge_gap("t", Offset{5});
  EXPECT_EQ(position(), 0U);
}

TEST_F(InboxTest, LatestTellsWhatItDropsOfEachDeletedTopic) {
  open({.pattern = "t", .latest = true});
  deliver(first, 0);
  deliver(first, 1);
  delete_topic();
  deliver(second, 0);
  delete_topic();
  deliver(Generation{12}, 0);
  deliver(Generation{12}, 1);
  EXPECT_THAT(take_all(),
              ElementsAre("gap 0-2", "deleted", "gap 0-1", "deleted", "gap 0-1", "message 1"));
}

TEST_F(InboxTest, DeletionsThatNobodyTakesUseUpTheCreditOfLatest) {
  open({.pattern = "t", .latest = true});
  for (int deleted = 0; deleted < 256; ++deleted) delete_topic();
  EXPECT_THAT(all_of_type<wire::Credit>(out.send), testing::IsEmpty());
  take_all();
  EXPECT_THAT(all_of_type<wire::Credit>(out.send), testing::Not(testing::IsEmpty()));
}

TEST_F(InboxTest, ADeletionTellsTheEndThatWasLastHeardOfIfTheBrokerHasNot) {
  open({.pattern = "t"});
  deliver(first, 0, 7);
  skip_to(3);
  delete_topic();
  EXPECT_THAT(take_all(), ElementsAre("message 0", "gap 1-3", "gap 3-7", "deleted"));
}

TEST_F(InboxTest, RegainingASeatDropsOnlyWhatAnotherHolderHasPassed) {
  open({.pattern = "t", .durable = "d"});
  deliver(first, 0, 2);
  resume_at(second, 4);
  deliver(second, 4);
  resume_at(second, 6);
  deliver(second, 6);
  EXPECT_THAT(take_all(), ElementsAre("message 0", "gap 1-2", "deleted", "message 6"));
}

TEST(LossLog, PrintsTenLinesAMinuteAndCountsTheRest) {
  testing::internal::CaptureStderr();
  LossLog log;
  for (int loss = 0; loss < 100; ++loss) log.warn(std::to_string(loss), Instant{} + 1s);
  log.warn("later", Instant{} + 61s);
  log.flush();
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(printed, '\n'), 12);
  EXPECT_THAT(printed, testing::EndsWith("and 90 more; the last: 99\ntanist: later\n"));
}

std::vector<std::string> lines_of(std::string_view text, std::size_t chunk) {
  std::vector<std::string> lines;
  cli::LineSplitter splitter(10, [&](std::string_view line) { lines.emplace_back(line); });
  for (std::size_t at = 0; at < text.size(); at += chunk) {
    if (!splitter.feed(text.substr(at, chunk))) return {"refused"};
  }
  return splitter.finish() ? lines : std::vector<std::string>{"refused"};
}

TEST(LineSplitter, AFileReadsTheSameHoweverItWasSavedOrArrives) {
  for (const std::size_t chunk : {1UL, 2UL, 100UL}) {
    for (const char* text : {"a\n\nb c\n", "a\r\n\r\nb c\r\n",
                             "\xEF\xBB\xBF"
                             "a\r\n\nb c"}) {
      EXPECT_THAT(lines_of(text, chunk), ElementsAre("a", "", "b c"));
    }
    EXPECT_THAT(lines_of("\xFF\xFEx\n", chunk), ElementsAre("refused"));
  }
}

TEST(LineSplitter, WithADelimiterItDropsNothingElse) {
  std::vector<std::string> parts;
  cli::LineSplitter splitter(
      100, [&](std::string_view part) { parts.emplace_back(part); }, ';');
  ASSERT_OK(splitter.feed("\xFF\xFE\r;;a\nb"));
  ASSERT_OK(splitter.finish());
  EXPECT_THAT(parts, ElementsAre("\xFF\xFE\r", "", "a\nb"));
}

TEST(LineSplitter, AnOverlongLineStaysOverlongWithoutBeingHeld) {
  const auto is_just_over = testing::SizeIs(testing::AllOf(testing::Gt(10U), testing::Lt(20U)));
  EXPECT_THAT(lines_of("\xEF\xBB\xBF" + std::string(1000, '\r') + "\nnext\n", 7),
              ElementsAre(is_just_over, "next"));
}

TEST(Audit, FindsEachKindOfBrokenPromise) {
  const std::map<std::string, std::vector<deploy::PublishResult>> told{
      {"a", {{"committed", 0}, {"standby"}, {"committed", 1}, {"unknown"}}}};
  const auto audit = [&](const std::vector<std::uint64_t>& numbers) {
    std::vector<deploy::Delivery> deliveries;
    deliveries.reserve(numbers.size());
    for (const std::uint64_t number : numbers)
      deliveries.push_back({deliveries.size(), "a", number});
    return deploy::audit(told, deliveries);
  };
  EXPECT_TRUE(audit({0, 2}).is_clean());
  EXPECT_TRUE(audit({0, 2, 3}).is_clean());
  EXPECT_EQ(audit({0}).lost, 1U);
  EXPECT_EQ(audit({0, 2, 2}).repeated, 1U);
  EXPECT_EQ(audit({2, 0}).reordered, 1U);
  EXPECT_EQ(audit({0, 1, 2}).leaked, 1U);
}

}  // namespace
}  // namespace tanist::client
