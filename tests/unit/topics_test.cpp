#include "broker/delivery/subscriptions.hpp"
#include "broker/history/retention.hpp"
#include "broker/topics/reports.hpp"
#include "broker/topics/validate.hpp"
#include "coordination/wire/batch.hpp"
#include "tests/matchers.hpp"

namespace tanist::topics {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using wire::PublishStatus;

/// A leader with no followers and no delay: each command is committed as it is validated.
class Topics : public testing::Test {
 protected:
  void commit(const Command& command) {
    ASSERT_OK(state.apply(*log.fetch(log.append(Epoch{1}, encode(command)))));
  }

  Result<ClaimKey> open(const std::string& name, int strength = 0, bool shared = false,
                        const std::string& topic = "t") {
    const ClaimKey key{SessionId{1}, HandleId{++handles}};
    const auto command = validate_claim(
        metadata, limits, key,
        {topic, name, strength, shared ? wire::ClaimKind::shared : wire::ClaimKind::exclusive, 1s});
    TRY(command);
    commit(*command);
    return key;
  }

  Result<std::optional<Command>> validate(ClaimKey key, std::uint64_t sequence,
                                          std::uint64_t awaited, std::size_t size = 1) {
    wire::BatchBuilder batch;
    batch.add({std::string(size, 'x')});
    batch.add({"y"});
    return validate_batch(metadata, limits, *metadata.find(key),
                          {key.handle, Sequence{sequence}, Sequence{awaited}, batch.finish()},
                          {now});
  }

  PublishStatus publish(ClaimKey key, std::size_t size = 1) {
    const std::uint64_t next = raw(metadata.find(key)->next_sequence);
    commit(**validate(key, next, next, size));
    return metadata.find(key)->acks.back().status;
  }

  std::vector<std::string> ranking() const {
    std::vector<std::string> names;
    for (const auto& claim : report_owners(state, "t").claims) names.push_back(claim.publisher);
    return names;
  }

  storage::Log log{{}, {}, {}};
  State state;
  history::Store store{state, log, {}};
  const Metadata& metadata = state.metadata();
  Limits limits;
  WallTime now{1h};
  std::uint64_t handles = 0;
};

TEST_F(Topics, ClaimsRankByStrengthThenSeniority) {
  for (const auto& [name, strength] :
       {std::pair{"a", 1}, {"b", 5}, {"c", 1}, {"d", 5}, {"e", -1}}) {
    ASSERT_OK(open(name, strength));
  }
  EXPECT_THAT(ranking(), ElementsAre("b", "d", "a", "c", "e"));
}

TEST_F(Topics, ASuspendedClaimKeepsItsRank) {
  const ClaimKey a = *open("a");
  const ClaimKey b = *open("b");
  commit(SuspendClaim{a, Cause::silent});
  EXPECT_EQ(publish(b), PublishStatus::committed);
  commit(validate_revival(metadata, *metadata.find(a)));
  EXPECT_EQ(publish(b), PublishStatus::standby);
  EXPECT_EQ(publish(a), PublishStatus::committed);
  EXPECT_EQ(metadata.end_of("t"), Offset{4});
}

TEST_F(Topics, AStandbysPayloadNeverReachesTheLog) {
  ASSERT_OK(open("a"));
  EXPECT_EQ(publish(*open("b"), 10'000), PublishStatus::standby);
  EXPECT_LT(log.fetch(log.last().index)->data.size(), 64U);
}

TEST_F(Topics, SharedAndExclusiveClaimsDoNotMixWhetherNewOrRevived) {
  const ClaimKey alone = *open("alone");
  EXPECT_ERROR(open("one", 0, true), "is exclusive while 'alone' publishes on it");
  commit(SuspendClaim{alone, Cause::disconnected});
  const ClaimKey one = *open("one", 0, true);
  EXPECT_EQ(publish(*open("two", 9, true)), PublishStatus::committed);
  EXPECT_EQ(publish(one), PublishStatus::committed);
  commit(validate_revival(metadata, *metadata.find(alone)));
  EXPECT_THAT(ranking(), ElementsAre("two", "one"));
}

TEST_F(Topics, AcksAreKeptFromTheLowestAwaitedBatch) {
  const ClaimKey a = *open("a");
  commit(**validate(a, 0, 0));
  commit(**validate(a, 1, 0));
  EXPECT_FALSE(*validate(a, 0, 0)) << "a retry writes nothing";
  EXPECT_EQ(metadata.find(a)->acks.size(), 2U);
  EXPECT_ERROR(validate(a, 3, 2), "out of sequence");
  commit(**validate(a, 3, 3));
  EXPECT_EQ(metadata.find(a)->acks.size(), 1U);
}

TEST_F(Topics, LimitsAreNamedWhenTheyRefuse) {
  limits = {.max_message_bytes = 100, .max_name_bytes = 8, .max_topics = 1, .max_claims = 2};
  EXPECT_ERROR(open("a", 0, false, "nine/byte"), "--max-name");
  const ClaimKey a = *open("a");
  EXPECT_EQ(publish(a, 100), PublishStatus::committed);
  EXPECT_EQ(publish(a, 101), PublishStatus::too_large);
  EXPECT_ERROR(open("b", 0, false, "another"), "--max-topics");
  ASSERT_OK(open("b"));
  EXPECT_ERROR(open("c"), "--max-claims");
}

TEST_F(Topics, DurablePositionsHaveALimit) {
  limits.max_topics = 1;
  publish(*open("p"));
  const auto claim = [&](int number) {
    const wire::DurableId durable{std::to_string(number), "t"};
    auto open =
        validate_claim(metadata, limits, {}, {durable.key(), "s", 0, wire::ClaimKind::durable, 1s});
    if (open) commit(MoveDurable{durable.key(), {{"t", metadata.generation_of("t"), Offset{1}}}});
    return open;
  };
  for (int number = 0; number < 10; ++number) ASSERT_OK(claim(number));
  EXPECT_ERROR(claim(10), "limit of 10 positions");
  commit(DeleteTopic{"t"});
  ASSERT_OK(claim(10));
}

TEST_F(Topics, ATopicThatNeverHadAMessageGoesWithItsLastClaim) {
  commit(EndClaim{*open("a"), Cause::closed});
  std::string after;
  wire::TopicsReport page;
  ASSERT_TRUE(report_topics(state, after, {}, {}, page));
  EXPECT_THAT(page.topics, IsEmpty());
}

/// At each level, with every batch still listed.
class Retention : public Topics, public testing::WithParamInterface<Level> {
 protected:
  Retention() {
    if (GetParam() == Level::one) return;
    const Bytes entry = storage::encode_configuration({GetParam(), {BrokerId{1}}});
    CHECK(state.apply(*log.fetch(log.append(Epoch{1}, entry))));
  }

  /// Each batch has two messages.
  void fill(const std::string& topic, int batches, std::size_t size = 1000) {
    const ClaimKey key = *open("p", 0, true, topic);
    for (int made = 0; made < batches; ++made, now += 1s) publish(key, size);
  }

  /// As a broker sees them that has only just started.
  Ages ages_at_start() const {
    Ages ages;
    ages.advance({}, now, state.applied(), true);
    return ages;
  }

  std::vector<Trim> plan_trims(std::size_t budget) {
    return history::TrimPlanner(store, metadata, limits, budget)
        .plan(ages_at_start(), wire::timestamp_of(now))
        .trims;
  }

  std::uint64_t kept_after_trim(const std::string& topic, std::size_t budget = 1_MiB) {
    commit(TrimTopics{plan_trims(budget)});
    EXPECT_LE(state.disk_bytes(state.usage()), budget);
    EXPECT_LE(state.usage().batches, limits.max_batches);
    return state.history_of(topic).span().end - state.history_of(topic).span().first;
  }
};

INSTANTIATE_TEST_SUITE_P(Topics, Retention, testing::Values(Level::one, Level::two),
                         [](const auto& level) {
                           return fmt::format("Level{}", raw(level.param));
                         });

TEST_P(Retention, ByCountIsExactEvenWithinABatchAndBeforeTheTrim) {
  commit(SetRetention{"t", {.messages = 3}});
  fill("t", 5);
  EXPECT_EQ(state.readable_span("t", {}).first, Offset{7});
  EXPECT_EQ(kept_after_trim("t"), 3U);
  EXPECT_EQ(state.usage().batches, 2U);
}

TEST_P(Retention, ByBytesAndByAgeDropWholeBatches) {
  commit(SetRetention{"bytes", {.bytes = 3500}});
  limits.retention.microseconds = 12'000'000;
  fill("age", 10);
  fill("bytes", 10);
  EXPECT_EQ(kept_after_trim("bytes"), 6U);
  EXPECT_EQ(kept_after_trim("age"), 4U);
}

TEST_P(Retention, TheBudgetTrimsTheLargestTopicsAndSparesAQuietOne) {
  fill("quiet", 2);
  fill("busy", 100);
  fill("busier", 200);
  EXPECT_EQ(kept_after_trim("quiet", 64_KiB), 4U);
  EXPECT_EQ(kept_after_trim("busy", 64_KiB), kept_after_trim("busier", 64_KiB));
  EXPECT_GT(state.disk_bytes(state.usage()), 56_KiB);
  limits.max_batches = 10;
  EXPECT_EQ(kept_after_trim("busy"), 8U);
}

TEST_P(Retention, AMessageLargerThanTheBudgetCostsOtherTopicsNothing) {
  fill("busy", 40);
  fill("large", 1, 100_KiB);
  EXPECT_EQ(kept_after_trim("busy", 64_KiB), 80U);
}

TEST_P(Retention, ATrimMeantForADeletedTopicSparesItsSuccessor) {
  fill("t", 5);
  limits.retention.messages = 1;
  const std::vector<Trim> late = plan_trims(1_MiB);
  commit(DeleteTopic{"t"});
  fill("t", 2);
  commit(TrimTopics{late});
  EXPECT_EQ(state.history_of("t").span().first, Offset{0});
  EXPECT_EQ(state.history_of("t").span().end, Offset{4});
}

TEST(BatchAges, AreNeverTooHighAndNearlyExactAfterAYearOfSamples) {
  Ages ages;
  constexpr std::uint64_t hours = 8760;
  for (std::uint64_t hour = 0; hour <= hours; ++hour)
    ages.advance(Instant(1h * hour), WallTime(), Index{hour}, true);
  for (std::uint64_t hour = 1; hour < hours; ++hour) {
    const auto age = static_cast<std::uint64_t>(Duration(1h * (hours - hour)).count());
    ASSERT_FALSE(ages.exceeds({.entry = Index{hour}}, age)) << hour;
    ASSERT_TRUE(ages.exceeds({.entry = Index{hour}}, age - age / 400)) << hour;
  }
}

TEST_F(Topics, ASequenceCannotWrapRound) {
  const ClaimKey key = *open("a");
  EXPECT_ERROR(validate(key, UINT64_MAX, UINT64_MAX), "out of sequence");
}

TEST_F(Topics, ClaimsHaveALimitForOneTopicAndForTheCluster) {
  limits.max_topic_claims = 2;
  limits.max_total_claims = 3;
  for (const char* name : {"a", "b"}) ASSERT_OK(open(name));
  EXPECT_ERROR(open("c"), "'t' has its limit of 2 claims");
  ASSERT_OK(open("c", 0, false, "u"));
  EXPECT_ERROR(open("d", 0, false, "v"), "--max-total-claims");
}

TEST_F(Topics, AnAcknowledgementMovesEachTopicOnce) {
  publish(*open("a"));
  const DurableId durable{"d", "#"};
  const std::vector<wire::TopicPosition> positions(1000,
                                                   {"t", metadata.generation_of("t"), Offset{1}});
  EXPECT_EQ(validate_acknowledgement(metadata, limits, durable, positions).positions.size(), 1U);
}

class Delivery : public Topics {
 protected:
  /// The first offset of each batch that is delivered now.
  std::vector<std::uint64_t> pump() {
    sent.clear();
    subscriptions.pump();
    std::vector<std::uint64_t> offsets;
    offsets.reserve(sent.size());
    for (const auto& send : sent)
      offsets.push_back(raw(std::get<wire::Deliver>(send.reply).first_offset));
    return offsets;
  }

  wire::Opening subscribe(wire::Start start, std::int64_t credit = 1_MiB) {
    subscriptions.subscribe(connection, SessionId{2}, {HandleId{1}, {"t", start}, credit}, {});
    return std::get<wire::Subscribed>(sent.back().reply).openings.at(0);
  }

  void fill(int batches, std::size_t size = 1) {
    for (int made = 0; made < batches; ++made) publish(owner, size);
    subscriptions.on_change("t");
  }

  const ClaimKey owner = *open("owner");
  const ConnectionId connection{1};
  std::vector<delivery::ClientSend> sent;
  delivery::Counts counts;
  delivery::RelayBuffer relays{state, limits};
  delivery::Subscriptions subscriptions{store, relays, limits, counts, sent};
};

TEST_F(Delivery, AStartInTheHistoryJoinsTheLiveStream) {
  fill(3);
  const wire::Opening subscribed = subscribe({wire::StartKind::last, 1, 2});
  EXPECT_EQ(subscribed.start, Offset{5});
  EXPECT_EQ(subscribed.position.next, Offset{3});
  EXPECT_THAT(pump(), ElementsAre(2, 4));
  fill(1);
  EXPECT_THAT(pump(), ElementsAre(6));
}

TEST_F(Delivery, AnOffsetThatIsYetToComeIsWaitedFor) {
  subscribe({wire::StartKind::offset, 5, 0});
  fill(2);
  EXPECT_THAT(pump(), IsEmpty());
  fill(1);
  EXPECT_THAT(pump(), ElementsAre(4));
}

TEST_F(Delivery, AClientsWildcardsFollowOnlySoManyTopics) {
  limits.max_topics = limits.max_subscriptions = 3;
  for (const char* topic : {"a", "b"}) publish(*open("p", 0, false, topic));
  for (std::uint64_t handle = 1; handle <= 3; ++handle)
    subscriptions.subscribe(connection, SessionId{2}, {HandleId{handle}, {"#"}, 1_MiB}, {});
  EXPECT_TRUE(std::holds_alternative<wire::Subscribed>(sent.back().reply));
  fill(1);
  EXPECT_THAT(std::get<wire::Refusal>(sent.back().reply).reason,
              testing::HasSubstr("more than 6 topics"));
}

TEST_F(Delivery, ASubscriptionIsRefusedBeforeItsPlacesOutgrowAFrame) {
  limits.max_topics = 1'000'000;
  std::vector<wire::TopicPosition> positions;
  for (std::size_t bytes = 0; bytes <= wire::max_list_bytes;) {
    positions.push_back({fmt::format("{:0255}", positions.size())});
    bytes += wire::bytes_of_opening(positions.back().topic);
  }
  subscriptions.subscribe(connection, SessionId{2}, {HandleId{1}, {"#"}, 1_MiB, positions}, {});
  while (subscriptions.needs_slice()) subscriptions.take_slice();
  EXPECT_THAT(std::get<wire::Refusal>(sent.back().reply).reason,
              testing::HasSubstr("too many topics"));
  positions.pop_back();
  subscriptions.subscribe(connection, SessionId{2}, {HandleId{1}, {"#"}, 1_MiB, positions}, {});
  while (subscriptions.needs_slice()) subscriptions.take_slice();
  EXPECT_EQ(std::get<wire::Subscribed>(sent.back().reply).openings.size(), positions.size());
  EXPECT_LE(wire::encode(sent.back().reply).head.size(), wire::max_frame_bytes);
}

TEST_F(Delivery, AWildcardOpensInSlicesAndDeliversNothingMeanwhile) {
  limits.slice_topics = 2;
  for (const char* topic : {"a", "b", "c", "d", "e"}) publish(*open("p", 0, false, topic));
  const wire::Interest interest{"#", {wire::StartKind::last, 1, 0}};
  subscriptions.subscribe(connection, SessionId{2},
                          {HandleId{1}, interest, 1_MiB, {}, {}, Index{0}}, {});
  for (int slice = 1; slice < 3; ++slice, subscriptions.take_slice()) {
    subscriptions.pump();
    ASSERT_EQ(sent.size(), static_cast<std::size_t>(slice));
    EXPECT_TRUE(std::holds_alternative<wire::Openings>(sent.back().reply));
  }
  EXPECT_EQ(std::get<wire::Subscribed>(sent.back().reply).openings.back().position.topic, "e");
  sent.clear();
  subscriptions.pump();
  EXPECT_EQ(sent.size(), 5U);
}

TEST_F(Delivery, TheLimitByCountIsExactForAReaderFromAnOffsetBeforeTheTrim) {
  commit(SetRetention{"t", {.messages = 3}});
  fill(5);
  commit(TrimTopics{{{"t", metadata.generation_of("t"), Offset{4}}}});
  subscribe({wire::StartKind::offset, 2, 0});
  subscriptions.pump();
  EXPECT_EQ(std::get<wire::Skip>(sent.at(1).reply).to, Offset{7});
  EXPECT_EQ(std::get<wire::Deliver>(sent.at(2).reply).first_offset, Offset{6});
}

TEST_F(Delivery, TheLimitByCountSparesALiveReader) {
  commit(SetRetention{"t", {.messages = 1}});
  subscribe({wire::StartKind::last, 0, 0});
  fill(3);
  EXPECT_THAT(pump(), ElementsAre(0, 2, 4));
}

TEST_F(Delivery, AWildcardThatIsBehindKeepsTheOrderOfCommits) {
  const ClaimKey quiet = *open("p", 0, false, "quiet");
  publish(quiet);
  subscriptions.subscribe(connection, SessionId{2}, {HandleId{1}, {"#"}, 0}, {});
  fill(2);
  publish(quiet);
  subscriptions.on_change("quiet");
  sent.clear();
  subscriptions.on_credit(connection, {HandleId{1}, 1_MiB});
  subscriptions.pump();
  std::vector<std::string> topics;
  topics.reserve(sent.size());
  for (const auto& send : sent) topics.push_back(std::get<wire::Deliver>(send.reply).topic);
  EXPECT_THAT(topics, ElementsAre("t", "t", "quiet"));
}

TEST_F(Delivery, EveryDeletionFirstTellsTheRangeThatWasNotDelivered) {
  subscribe({wire::StartKind::last, 0, 0});
  for (const int batches : {1, 2}) {
    fill(batches);
    commit(DeleteTopic{"t"});
  }
  fill(1);
  subscriptions.pump();
  ASSERT_EQ(sent.size(), 6U);
  EXPECT_EQ(std::get<wire::Skip>(sent[1].reply).to, Offset{2});
  EXPECT_TRUE(std::holds_alternative<wire::TopicDeleted>(sent[2].reply));
  EXPECT_EQ(std::get<wire::Skip>(sent[3].reply).to, Offset{4});
  EXPECT_TRUE(std::holds_alternative<wire::TopicDeleted>(sent[4].reply));
  EXPECT_EQ(std::get<wire::Deliver>(sent[5].reply).first_offset, Offset{0});
}

TEST_F(Delivery, AReaderThatResumesIsToldOfDeletionsSinceItBeganAndOfNoOthers) {
  fill(3);
  commit(DeleteTopic{"t"});
  const wire::TopicPosition position = subscribe({wire::StartKind::last, 0, 0}).position;
  subscriptions.drop(connection);
  fill(1);
  commit(DeleteTopic{"t"});
  sent.clear();
  subscriptions.subscribe(connection, SessionId{2},
                          {HandleId{1}, {"t"}, 1_MiB, std::vector{position}}, {});
  subscriptions.pump();
  ASSERT_EQ(sent.size(), 3U);
  EXPECT_EQ(std::get<wire::Skip>(sent[1].reply).to, Offset{2});
}

TEST_F(Delivery, NothingIsSentWithoutCredit) {
  subscribe({wire::StartKind::last, 0, 0}, 1);
  fill(3);
  EXPECT_THAT(pump(), ElementsAre(0));
  EXPECT_THAT(pump(), IsEmpty());
  subscriptions.on_credit(connection, {HandleId{1}, UINT64_MAX});
  EXPECT_THAT(pump(), ElementsAre(2, 4));
}

TEST_F(Delivery, AConnectionThatDoesNotReadHoldsOneWindowAtMost) {
  subscribe({wire::StartKind::last, 0, 0}, INT64_MAX);
  fill(10, 1_MiB);
  EXPECT_EQ(pump().size(), 4U);
  EXPECT_THAT(pump(), IsEmpty());
  subscriptions.on_received(connection, 1_MiB);
  EXPECT_EQ(pump().size(), 1U);
}

TEST_F(Topics, AStoredClaimWhoseTermsDoNotSuitItsTargetIsCorrupt) {
  const std::string durable = DurableId{"d", "t"}.key();
  for (const wire::ClaimTerms& terms :
       {wire::ClaimTerms{durable, "p", 0, wire::ClaimKind::exclusive, 1s},
        wire::ClaimTerms{"t", "p", 0, wire::ClaimKind::durable, 1s},
        wire::ClaimTerms{durable, "p", 0, wire::ClaimKind::durable, 1s, 1s}}) {
    const Result<> applied = Metadata().apply(Index{1}, OpenClaim{{}, terms});
    ASSERT_FALSE(applied);
    EXPECT_THAT(applied.error().message, testing::HasSubstr("do not suit"));
  }
}

}  // namespace
}  // namespace tanist::topics
