// The frames that go to a client, in wire format 1.
#include "tests/unit/golden_frames.hpp"

namespace tanist::wire {
namespace {

using namespace golden;

TEST(GoldenReplies, EveryFrameHasItsBytes) {
  const std::vector<Sample<Reply>> samples{
      {Welcome{.epoch = Epoch{0x11},
               .leader = BrokerId{0x12},
               .max_message_bytes = 0x13,
               .endpoints = {"tcp://a:1", "tcp://b:2"}},
       "00 1100000000000000 12000000 1300000000000000"
       "02000000 09000000'tcp://a:1' 09000000'tcp://b:2'"},
      {Redirect{.epoch = Epoch{0x11}, .leader = "tcp://a:1", .endpoints = {"tcp://b:2"}},
       "01 1100000000000000 09000000'tcp://a:1' 01000000 09000000'tcp://b:2'"},
      {PublishWindow{.bytes = 0x11}, "02 1100000000000000"},
      {ClaimStatus{.publisher = HandleId{0x11},
                   .owns = true,
                   .owner = "ann",
                   .strength = -3,
                   .fencing_token = Index{0x12},
                   .last_mark = 0x13},
       "03 1100000000000000 01 03000000'ann' fdffffff 1200000000000000 01 1300000000000000"},
      {ClaimEnded{.publisher = HandleId{0x11}}, "04 1100000000000000"},
      {PublishAck{.publisher = HandleId{0x11},
                  .sequence = Sequence{0x12},
                  .status = PublishStatus::no_room,
                  .first_offset = Offset{0x13}},
       "05 1100000000000000 1200000000000000 03 1300000000000000"},
      {Subscribed{
           .subscription = HandleId{0x11},
           .openings = {{.position = topic_position, .start = Offset{0x12}, .end = Offset{0x13}}}},
       "06 1100000000000000 01000000" + topic_position_bytes + "1200000000000000 1300000000000000"},
      {Deliver{.subscription = HandleId{0x11},
               .topic = "px",
               .generation = Generation{0x12},
               .first_offset = Offset{0x13},
               .topic_end = Offset{0x14},
               .publisher = "ann",
               .batch = body},
       "07 1100000000000000 02000000'px' 1200000000000000 1300000000000000 1400000000000000"
       "03000000'ann'",
       body_bytes},
      {Refusal{.handle = HandleId{0x11}, .reason = "no", .code = RefusalCode::busy},
       "08 1100000000000000 02000000'no' 02"},
      {Answer{.query = HandleId{0x11}, .report = Done{}}, "09 1100000000000000 03"},
      {Skip{.subscription = HandleId{0x11},
            .topic = "px",
            .generation = Generation{0x12},
            .to = Offset{0x13}},
       "0a 1100000000000000 02000000'px' 1200000000000000 1300000000000000"},
      {TopicDeleted{.subscription = HandleId{0x11}, .topic = "px"},
       "0b 1100000000000000 02000000'px'"},
      {DeliverPart{.subscription = HandleId{0x11}, .bytes = body}, "0c 1100000000000000",
       body_bytes},
      {OwnerChanged{.subscription = HandleId{0x11}, .topic = "px", .handover = handover},
       "0d 1100000000000000 02000000'px'" + handover_bytes},
      {Acknowledged{.subscription = HandleId{0x11}}, "0e 1100000000000000"},
      {Called{.replier = HandleId{0x11},
              .call = {.session = SessionId{0x12}, .call = HandleId{0x13}},
              .caller = "ann",
              .batch = body},
       "0f 1100000000000000 1200000000000000 1300000000000000 03000000'ann'", body_bytes},
      {Returned{
           .call = HandleId{0x11}, .outcome = Outcome::failed, .replier = "bob", .batch = body},
       "10 1100000000000000 01 03000000'bob'", body_bytes},
      {SurveyRequest{.survey = 0x11}, "11 1100000000000000"},
      {Rewind{.subscription = HandleId{0x11}, .position = topic_position},
       "12 1100000000000000" + topic_position_bytes},
      {Removed{}, "13"},
      // Two jobs tell two flags apart.
      {Jobs{.worker = HandleId{0x11},
            .entry = position,
            .batches = {{.topic = "px",
                         .generation = Generation{0x12},
                         .publisher = "ann",
                         .committed_at = 0x13,
                         .jobs = {{.offset = Offset{0x14},
                                   .attempt = 0x15,
                                   .is_last = true,
                                   .awaits_confirmation = false},
                                  {.offset = Offset{0x16},
                                   .attempt = 0x17,
                                   .is_last = false,
                                   .awaits_confirmation = true}},
                         .bytes = 0x18,
                         .origin = JobOrigin{.topic = "qy", .offset = Offset{0x19}}}},
            .body = body},
       "14 1100000000000000" + position_bytes +
           "01000000 02000000'px' 1200000000000000 03000000'ann' 1300000000000000"
           "02000000 1400000000000000 15000000 01 00  1600000000000000 17000000 00 01"
           "18000000 01 02000000'qy' 1900000000000000",
       body_bytes},
      {Reported{.worker = HandleId{0x11},
                .sequence = Sequence{0x12},
                .status = PublishStatus::no_room,
                .cause = "no"},
       "15 1100000000000000 1200000000000000 03 02000000'no'"},
      {Placement{.broker = BrokerId{0x11}, .endpoint = "tcp"}, "16 11000000 03000000'tcp'"},
      {Openings{.subscription = HandleId{0x11},
                .openings = {{topic_position, Offset{0x12}, Offset{0x13}}}},
       "17 1100000000000000 01000000" + topic_position_bytes + "1200000000000000 1300000000000000"},
      {EpochBegan{.epochs = {{Epoch{0x11}, Index{0x12}}}},
       "18 01000000 1100000000000000 1200000000000000"},
  };
  for (const auto& sample : samples) expect_frame(sample, decode_reply);
  expect_every_alternative(samples);
}

TEST(GoldenReplies, EveryReportHasItsBytes) {
  const std::vector<Sample<Report>> samples{
      {StatusReport{.epoch = Epoch{0x12},
                    .leader = BrokerId{0x13},
                    .brokers = {{.id = BrokerId{0x14},
                                 .role = BrokerRole::recovering,
                                 .lag = 0x15,
                                 .endpoint = "tcp://a:1"}}},
       "00 1200000000000000 13000000 01000000 14000000 02 1500000000000000 09000000'tcp://a:1'"},
      // Two claims tell three flags apart.
      {OwnersReport{.claims = {{.seniority = Index{0x12},
                                .publisher = "ann",
                                .strength = 0x13,
                                .shared = true,
                                .live = false,
                                .owns = false},
                               {.seniority = Index{0x14},
                                .publisher = "bob",
                                .strength = -3,
                                .shared = false,
                                .live = true,
                                .owns = false}},
                    .last_handover = handover},
       "01 02000000 1200000000000000 03000000'ann' 13000000 01 00 00"
       "            1400000000000000 03000000'bob' fdffffff 00 01 00"
       "01" +
           handover_bytes},
      {TopicsReport{.topics = {{.topic = "px",
                                .first = Offset{0x12},
                                .end = Offset{0x13},
                                .live_claims = 0x14,
                                .shared = true,
                                .owner = "ann",
                                .generation = Generation{0x15},
                                .bytes = 0x16,
                                .retention = retention}}},
       "02 01000000 02000000'px' 1200000000000000 1300000000000000 1400000000000000 01"
       "03000000'ann' 1500000000000000 1600000000000000" +
           retention_bytes},
      {Done{}, "03"},
      {DurablesReport{.durables = {{.id = {.name = "job", .pattern = "a/+"},
                                    .holder = "ann",
                                    .live_claims = 0x12,
                                    .lag = 0x13}}},
       "04 01000000 03000000'job' 03000000'a/+' 03000000'ann' 1200000000000000 1300000000000000"},
      {SurveyReport{.clients = {{.identity = identity,
                                 .answered = true,
                                 .activities = {activity},
                                 .omitted = 0x12}}},
       "05 01000000" + identity_bytes + "01 01000000" + activity_bytes + "1200000000000000"},
      {ImagePart{.checksum = 0x12, .size = 0x13, .shared = Index{0x14}, .bytes = body},
       "06 12000000 1300000000000000 1400000000000000", body_bytes},
      {BlocksReport{.blocks = {{.fate = BlockFate::sent,
                                .first = Offset{0x12},
                                .end = Offset{0x13},
                                .position = position,
                                .batches = 0x14,
                                .size = 0x15},
                               {.fate = BlockFate::gone},
                               {.fate = BlockFate::lost}},
                    .data = body},
       "07 03000000 00 1200000000000000 1300000000000000" + position_bytes + "14000000 15000000" +
           "01" + std::string(80, '0') + "02" + std::string(80, '0'),
       body_bytes},
      {Outdated{}, "08"},
      {PatternLimitsReport{.patterns = {{.pattern = "a/#", .retention = retention}}},
       "09 01000000 03000000'a/#'" + retention_bytes},
      {GroupsReport{.groups = {{.id = group_id,
                                .settings = group_settings,
                                .workers = 0x12,
                                .waiting = 0x13,
                                .running = 0x14,
                                .retrying = 0x15,
                                .dead = 0x16,
                                .done = 0x17,
                                .oldest = 0x18us,
                                .fill = 0x19}}},
       "0a 01000000" + group_id_bytes + group_settings_bytes +
           "1200000000000000 1300000000000000 1400000000000000 1500000000000000"
           "1600000000000000 1700000000000000 1800000000000000 19000000"},
  };
  for (const auto& sample : samples) {
    expect_frame<Reply>({Answer{.query = HandleId{0x11}, .report = sample.value},
                         "09 1100000000000000" + sample.bytes, sample.body},
                        decode_reply);
  }
  expect_every_alternative(samples);
}

}  // namespace
}  // namespace tanist::wire
