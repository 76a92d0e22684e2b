// What level 2 adds to the formats, and that level 1 sees none of it.
#include "broker/jobs/dead_letter.hpp"
#include "broker/jobs/reading.hpp"
#include "broker/server/identity.hpp"
#include "broker/topics/checkpoint_records.hpp"
#include "broker/topics/command.hpp"
#include "broker/topics/state.hpp"
#include "coordination/zookeeper/znodes.hpp"
#include "tests/sim/fake_disk.hpp"
#include "tests/unit/golden_frames.hpp"

namespace tanist::wire {
namespace {

using namespace golden;

const Lineage lineage{{{Epoch{0x21}, Index{0x22}, std::uint64_t{0x23}}}, Index{0x24}};
const std::string lineage_bytes =
    " 27 01000000 2100000000000000 2200000000000000 2400000000000000  01 01 08 2300000000000000 ";

const Configuration configuration{.level = Level::two,
                                  .voters = {BrokerId{2}, BrokerId{3}},
                                  .learners = {BrokerId{5}},
                                  .removed = {BrokerId{1}},
                                  .joining = BrokerId{5},
                                  .changed_at = Index{0x31},
                                  .origin = ClusterId{0x32},
                                  .stamp = 0x33};
const std::string configuration_bytes =
    " 02000000 02000000 02000000 03000000 01000000 05000000 01000000 01000000 05000000"
    " 3100000000000000 3200000000000000 3300000000000000 ";

/// At level 2 the value's bytes are those of level 1, and then `tags`.
template <class T>
void expect_tags(const T& value, const std::string& tags) {
  SCOPED_TRACE(tags);
  const Frame frame = codec::encode(value);
  const std::string level_one(codec::encode(value, Level::one).head.view());
  EXPECT_EQ(hex(frame.head.view()), hex(level_one + bytes_of(tags)));
  expect_value(codec::decode<T>(frame, "value"), value);
}

TEST(GoldenLevelTwo, TheOfferHasItsBytesAndIsNoPreamble) {
  const Bytes packet = encode_offer({Level::two, "0.2.0"});
  expect_bytes(packet.view(), "'TANIST OFFER' 02000000 05000000'0.2.0'");
  EXPECT_EQ(decode_offer(packet)->version, "0.2.0");
  EXPECT_EQ(preamble_version(packet.view()), std::nullopt);
}

TEST(GoldenLevelTwo, TheTaggedFieldsOfFramesHaveTheirBytes) {
  const std::string entry = " 08 2500000000000000 ";
  expect_tags(Request(Subscribe{.lineage = lineage, .told = Index{0x25}}),
              "00 01" + lineage_bytes + "00 02" + entry);
  expect_tags(Request(Acknowledge{.lineage = lineage, .told = Index{0x25}}),
              "00 01" + lineage_bytes + "00 02" + entry);
  expect_tags(Reply(Welcome{.level = Level::two}), "00 01 04 02000000");
  expect_tags(Reply(Subscribed{.lineage = lineage}), "00 01" + lineage_bytes);
  expect_tags(Reply(Deliver{.entry = Index{0x25}}), "00 01" + entry);
  expect_tags(Reply(TopicDeleted{.entry = Index{0x25}}), "00 01" + entry);
  expect_tags(Reply(Skip{.seen = Index{0x25}, .cause = SkipCause::damage}),
              "00 01" + entry + "00 02 01 02");

  // The answer is record 0, the report 1, and the brokers 2 and 3.
  const BrokerDetails details{"v", 0x26, true, false, true};
  expect_tags(Reply(Answer{.report = StatusReport{.brokers = {{}, {.details = details}},
                                                  .level = Level::two}}),
              "01 01 04 02000000  03 01 11 01000000'v' 01 2600000000000000 01 00 01");
  const std::vector<Warning> warnings{{Severity::critical, "c", "p", "q", "r"}};
  expect_tags(Reply(Answer{.report = StatusReport{.warnings = warnings, .reporter = BrokerId{7}}}),
              "01 02 19 01000000 02 01000000'c' 01000000'p' 01000000'q' 01000000'r'"
              "01 03 04 07000000");
}

TEST(GoldenLevelTwo, TheTaggedFieldsOnDiskHaveTheirBytes) {
  expect_tags(topics::Command(topics::MoveDurable{.told = Index{0x25}}),
              "00 01 08 2500000000000000");
  const topics::DeletionRecord deletion{
      "px", Index{0x41}, Generation{0x42}, Offset{0x43}, {{"k", Offset{0x44}}}};
  expect_tags(
      topics::CheckpointRecord{.epoch_starts = lineage.epochs,
                               .durables = {{.told = Index{0x25}}},
                               .configuration = configuration,
                               .deletions = std::vector{deletion}},
      "00 01 3c" + configuration_bytes +
          "00 02 33 01000000 02000000'px' 4100000000000000 4200000000000000 4300000000000000"
          "         01000000 01000000'k' 4400000000000000"
          "01 01 08 2300000000000000  02 01 08 2500000000000000");
}

TEST(GoldenLevelTwo, TheTaggedFieldsForTimesAndHoldsHaveTheirBytes) {
  expect_tags(Request(Claim{.holds = true}), "00 01 01 01");
  expect_tags(Request(Subscribe{.until = Timestamp{0x25}}), "00 03 08 2500000000000000");
  expect_tags(Reply(Deliver{.committed_at = Timestamp{0x25}}), "00 02 08 2500000000000000");
  expect_tags(Reply(PublishAck{.cause = std::string("no")}), "00 01 06 02000000'no'");

  const TopicDetails topic{.sources = {.messages = "a", .bytes = "+", .microseconds = "#"},
                           .oldest_at = 0x25,
                           .cuts = {.messages = 0x26, .last_at = 0x27},
                           .held_by = "d"};
  expect_tags(Reply(Answer{.report = TopicsReport{{{.details = topic}}}}),
              "02 01 2d 01000000'a' 01000000'+' 01000000'#' 01 2500000000000000"
              "2600000000000000 2700000000000000 01000000'd'");
  const DurableDetails durable{.holds = true, .lag_time = 0x25us, .lost = 0x26, .fill = 0x27};
  expect_tags(Reply(Answer{.report = DurablesReport{{{.details = durable}}}}),
              "02 01 15 01 2500000000000000 2600000000000000 27000000");
}

TEST(GoldenLevelTwo, TheTaggedFieldsForRelayedTopicsAndSlicesHaveTheirBytes) {
  expect_tags(
      Request(Claim{.terms = {.relay = true}, .relayed = RelayProgress{Index{0x25}, Offset{0x26}}}),
      "00 03 10 2500000000000000 2600000000000000  01 01 01 01");
  expect_tags(Reply(ClaimStatus{.relay_end = Offset{0x25}}), "00 01 08 2500000000000000");
  expect_tags(Reply(Welcome{.cluster_level = Level::two}), "00 02 04 02000000");
  expect_tags(Reply(Skip{.cause = SkipCause::relay}), "00 02 01 04");
  expect_tags(Reply(Answer{.report = TopicsReport{{{.relayed = true}}}}), "02 02 01 01");
  expect_tags(topics::TopicRecord{.relay_limit = Offset{0x25}}, "00 02 08 2500000000000000");
  expect_tags(topics::DurableRecord{.unpositioned = topics::Unpositioned{start, "px"}},
              "00 04 17" + start_bytes + "02000000'px'");
}

TEST(GoldenLevelTwo, ATrimsEffectHasItsBytes) {
  const topics::TrimEffect effect{.freed_bytes = -2,
                                  .freed_batches = 0x41,
                                  .oldest = {.entry = Index{0x42}, .stored_at = 0x43},
                                  .cut = {.messages = 0x44, .last_at = 0x45}};
  expect_tags(topics::Command(topics::TrimTopics{{{.effect = effect}}}),
              "01 01 30 feffffffffffffff 4100000000000000 4200000000000000 4300000000000000"
              "4400000000000000 4500000000000000");
}

TEST(GoldenLevelTwo, ACheckpointsSummariesHoldsAndPatternsHaveTheirBytes) {
  const topics::SummaryRecord summary{.bytes = 0x41,
                                      .batches = 0x42,
                                      .oldest_entry = Index{0x43},
                                      .oldest_at = 0x44,
                                      .cuts = {.messages = 0x45, .last_at = 0x46}};
  // The topic is record 1, its limits 2, and the durable subscription 3.
  expect_tags(
      topics::CheckpointRecord{.topics = {{.summary = summary}},
                               .durables = {{.holds = true, .sought_at = Index{0x47}}},
                               .timeline = topics::Timeline{.last = 0x48, .steps = {Index{0x49}}},
                               .pattern_limits = std::vector{PatternLimits{"a/#", retention}},
                               .listed_after = Index{0x4a}},
      "00 03 14 4800000000000000 01000000 4900000000000000"
      "00 04 26 01000000 03000000'a/#'" +
          retention_bytes +
          "00 05 08 4a00000000000000"
          "01 01 30 4100000000000000 4200000000000000 4300000000000000 4400000000000000"
          "         4500000000000000 4600000000000000"
          "03 02 01 01  03 03 08 4700000000000000");
}

TEST(GoldenLevelTwo, TheTaggedFieldsForJobsHaveTheirBytes) {
  expect_tags(Request(Claim{.work = WorkTerms{.settings = group_settings,
                                              .received = position,
                                              .confirmed = Sequence{0x25},
                                              .is_rejoining = true}}),
              "00 02 3b" + group_settings_bytes + position_bytes + "2500000000000000 01");
  const topics::UpdateJobs update{.group = "job", .worker = {SessionId{0x25}, HandleId{0x26}}};
  expect_tags(topics::Command(topics::StoreBatch{.jobs = update}),
              "00 01 1c 03000000'job' 2500000000000000 2600000000000000 00 00000000");
}

TEST(GoldenLevelTwo, TheTaggedFieldsForProducersAndEntriesHaveTheirBytes) {
  const ProducerSequence once{.producer = 0x25, .sequence = 0x26};
  const std::string once_bytes = " 2500000000000000 2600000000000000 ";
  expect_tags(Request(Publish{.once = once}), "00 01 10" + once_bytes);
  expect_tags(topics::Command(topics::StoreBatch{.once = once}), "00 02 10" + once_bytes);
  expect_tags(
      topics::CheckpointRecord{.producers = std::vector{topics::Producers::Record{"px", once}}},
      "00 07 1a 01000000 02000000'px'" + once_bytes);
  expect_tags(Reply(Deliver{.is_relayed = true}), "00 03 01 01");
}

TEST(GoldenLevelTwo, ACheckpointsGroupsHaveTheirBytes) {
  const std::string worker_bytes = " 4100000000000000 4200000000000000 ";
  const std::string bytes =
      "01000000 0100000000000000 0100000000000000"
      // A worker's claim. Its group is not among the topics, as a durable would be.
      "01000000" +
      worker_bytes +
      "08000000'+job\ta/+' 01000000'w' 00000000 04 40420f0000000000 0000000000000000 00"
      "0400000000000000 01 00 00 0000000000000000 00000000"
      "00000000 00000000"
      "00 01 3c" +
      configuration_bytes +
      "00 02 04 00000000"
      "00 06 af01 01000000" +
      group_id_bytes + group_settings_bytes +
      "4300000000000000 4400000000000000 4500000000000000"
      "01000000 03000000'a/b' 5600000000000000 4700000000000000"
      "01000000 4800000000000000 4900000000000000 02 01 4a000000" +
      worker_bytes + "4b00000000000000 4c00000000000000 4d00000000000000 02000000'no'";
  const auto state = topics::State::restore({{Epoch{1}, Index{0xa0}}, Bytes(bytes_of(bytes))});
  ASSERT_OK(state);
  expect_bytes(state->snapshot().state.view(), bytes);

  const topics::Group& group = state->metadata().groups().at("job");
  const topics::ClaimKey worker{.session = SessionId{0x41}, .handle = HandleId{0x42}};
  const topics::Job job{.key = topics::JobKey{0x49},
                        .state = topics::JobState::running,
                        .caution = topics::Caution::confirmed,
                        .attempts = 0x4a,
                        .worker = worker,
                        .assigned_at = Index{0x4b},
                        .delay = {.until = 0x4c, .length = 0x4dus},
                        .error = "no"};
  const topics::Partition partition{
      .frontier = Offset{0x56}, .unsettled = 0x47, .jobs = {{Offset{0x48}, job}}};
  EXPECT_EQ(group.id(), group_id);
  EXPECT_EQ(group.settings(), group_settings);
  EXPECT_EQ(
      fields_of(group.totals()),
      fields_of(topics::Group::Totals{.done = 0x43, .dead = 0x44, .redrive_end = Offset{0x45}}));
  EXPECT_EQ(fields_of(group.partition("a/b")), fields_of(partition));
  EXPECT_EQ(group.live_claims, 1U);
  EXPECT_EQ(group.holding(worker).jobs, 1U);
}

TEST(GoldenLevelTwo, AJobsKeyIsTheCrc64OfWhatItIsOrderedBy) {
  const auto key_in = [](GroupSettings settings, const std::string& topic,
                         std::string_view headers) {
    const std::string bytes = bytes_of(headers);
    settings.dead_letter = "dl";
    return jobs::key_of({group_id, std::move(settings), {}, {}}, topic, {.headers = bytes});
  };
  const topics::JobKey check_value{0x995d'c9bb'df19'39fa};  // Of CRC-64/XZ.
  const GroupSettings by_header{.order_header = "k"};
  EXPECT_EQ(key_in({.orders_by_topic = true}, "123456789", ""), check_value);
  EXPECT_EQ(key_in(by_header, "t", "01'j' 01'v'  01'k' 09'123456789'  01'k' 01'v'"), check_value);
  EXPECT_EQ(key_in(by_header, "t", "01'k' 00"), topics::JobKey{1}) << "its CRC is 0";
  EXPECT_EQ(key_in(by_header, "t", "01'j' 01'v'"), topics::JobKey{0});
  EXPECT_EQ(key_in({}, "t", "01'k' 01'v'"), topics::JobKey{0});
}

TEST(GoldenLevelTwo, ADeadLetterHasItsBytes) {
  const topics::Group group(group_id, group_settings, {}, {});
  const std::string headers = bytes_of("03'key' 01'v'");
  const jobs::DeadLetter letter{.origin = {.topic = "a/b", .offset = Offset{300}},
                                .message = {.payload = "hi",
                                            .sent_at = WallTime(1000us),
                                            .headers = headers,
                                            .is_key = true,
                                            .mark = 0x21}};
  const std::string notation =
      "11b0a42e 01 01000000 e803000000000000  07 00 21 53"
      "0a'dead-group' 03'job'  0a'dead-topic' 03'a/b'  0b'dead-offset' 03'300'"
      "0d'dead-attempts' 02'12'  0a'dead-error' 02'no'  03'key' 01'v'"
      "02'hi'";
  expect_bytes(jobs::write_dead_letter(group, letter, {.attempts = 12, .error = "no"}).view(),
               notation);

  const std::string bytes = bytes_of(notation);
  BatchReader reader(bytes);
  EXPECT_EQ(fields_of(jobs::read_dead_letter(group, *reader.next())), fields_of(letter));
}

TEST(GoldenLevelTwo, AReaderSkipsTheTaggedFieldsThatItDoesNotKnow) {
  const Request ping = Ping{7};
  const std::string head(encode(ping).head.view());
  expect_value(decode_request({Bytes(head + bytes_of("00 09 03 'new'")), {}}), ping);
  EXPECT_FALSE(decode_request({Bytes(head + bytes_of("00 09 04 'new'")), {}}));
  EXPECT_FALSE(decode_request({Bytes(head + bytes_of("01 09 03 'new'")), {}}))
      << "it has one record";
}

TEST(GoldenLevelTwo, AClientOfLevelOneGetsOnlyWhatItKnows) {
  const auto for_level_one = [](const Reply& reply) {
    return decode_reply(encode(reply, Level::one));
  };
  expect_value(for_level_one(Rewind{HandleId{1}, {"px"}}), Reply(TopicDeleted{HandleId{1}, "px"}));
  const BrokerReport voter{.id = BrokerId{1}, .details = BrokerDetails{.is_voter = true}};
  const BrokerReport learner{
      .id = BrokerId{2}, .role = BrokerRole::learner, .details = BrokerDetails{}};
  expect_value(for_level_one(Answer{.report = StatusReport{.brokers = {voter, learner}}}),
               Reply(Answer{.report = StatusReport{.brokers = {{.id = BrokerId{1}}}}}));
}

TEST(GoldenLevelTwo, AConfigurationEntryHasItsBytes) {
  const Bytes entry = storage::encode_configuration(configuration);
  expect_bytes(entry.view(), "00000000" + configuration_bytes);
  expect_value(storage::decode_configuration(entry), configuration);
  EXPECT_FALSE(topics::decode_command(entry));
}

TEST(GoldenLevelTwo, ABallotHasItsBytes) {
  const storage::Ballot ballot{.epoch = Epoch{3},
                               .vote = BrokerId{2},
                               .level = Level::two,
                               .has_peers = true,
                               .synced = Index{7}};
  const std::string bytes =
      "'TANISTBA' 02000000 0300000000000000 02000000 00 00  00 01 01 01  00 02 08 0700000000000000 "
      "634bc788";
  expect_bytes(storage::encode_ballot(ballot), bytes);
  expect_value(storage::parse_ballot(Bytes(bytes_of(bytes))), ballot);
}

TEST(GoldenLevelTwo, AnIdentityHasItsTextAndNoFlippedBitPasses) {
  const server::Identity value{BrokerId{2}, {BrokerId{2}}, FolderId{1}, ClusterId{2}, Level::two};
  const std::string text = R"({"version":2,"broker":2,"voters":[2],"folder":"0000000000000001",)"
                           R"("cluster":"0000000000000002","checksum":"da37192e"})"
                           "\n";
  sim::FakeDisk disk;
  ASSERT_OK(server::save(disk, value));
  EXPECT_EQ(disk.read("identity.json", 0, storage::Disk::whole_file)->view(), text);
  expect_value(server::load_identity(disk), value);
  for (std::size_t bit = 0; bit < 8 * (text.size() - 1); ++bit) {
    disk.flip_bit("identity.json", bit);
    EXPECT_FALSE(server::load_identity(disk)) << "bit " << bit;
    disk.flip_bit("identity.json", bit);
  }
}

TEST(GoldenLevelTwo, TheZnodesHaveTheirText) {
  const Configuration shown{Level::two, configuration.voters, configuration.learners,
                            configuration.removed};
  const std::string text = R"({"cluster":"0000000000000007","voters":[2,3],"founders":[],)"
                           R"("learners":[5],"removed":[1],"version":2})";
  EXPECT_EQ(zk::encode(zk::ClusterRecord{ClusterId{7}, configuration}), text);
  expect_value(zk::decode<zk::ClusterRecord>(text), zk::ClusterRecord{ClusterId{7}, shown});
  EXPECT_THAT(zk::encode(zk::BrokerRecord{.level = Level::two}),
              testing::EndsWith(R"("voters":[],"level":2,"version":1})"));
  EXPECT_THAT(zk::encode(zk::LeaderRecord{.origin = ClusterId{9}}),
              testing::EndsWith(R"("origin":"0000000000000009","version":1})"));
}

}  // namespace
}  // namespace tanist::wire
