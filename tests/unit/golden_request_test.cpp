// The frames that go to a broker, in wire format 1.
#include "tests/unit/golden_frames.hpp"

namespace tanist::wire {
namespace {

using namespace golden;

TEST(GoldenRequests, EveryFrameHasItsBytes) {
  const std::vector<Sample<Request>> samples{
      {Hello{.cluster = ClusterId{0x0807060504030201},
             .session = SessionId{0x11},
             .attempt = 0x12,
             .identity = identity},
       "00 0102030405060708 1100000000000000 1200000000000000" + identity_bytes},
      {PeerHello{.cluster = ClusterId{0x11},
                 .from = BrokerId{0x12},
                 .to = BrokerId{0x13},
                 .lane = Lane::bulk,
                 .endpoint = "tcp://a:1",
                 .http = "b:2"},
       "01 1100000000000000 12000000 13000000 01 09000000'tcp://a:1' 03000000'b:2'"},
      {Ping{.received_bytes = 0x11}, "02 1100000000000000"},
      {Claim{.publisher = HandleId{0x11}, .resume = false, .terms = claim_terms, .start = start},
       "03 1100000000000000 00" + claim_terms_bytes + start_bytes},
      {Publish{.publisher = HandleId{0x11},
               .sequence = Sequence{0x12},
               .lowest_awaited = Sequence{0x13},
               .batch = body,
               .fencing_token = Index{0x14},
               .oldest_kept = 0x15},
       "04 1100000000000000 1200000000000000 1300000000000000 1400000000000000 1500000000000000",
       body_bytes},
      {Release{.publisher = HandleId{0x11}}, "05 1100000000000000"},
      {Subscribe{.subscription = HandleId{0x11},
                 .interest = {.pattern = "a/#",
                              .start = start,
                              .latest = true,
                              .handovers = false,
                              .durable = "job"},
                 .credit_bytes = -2,
                 .positions = std::vector{topic_position}},
       "06 1100000000000000 03000000'a/#'" + start_bytes +
           "01 00 03000000'job' feffffffffffffff 01 01000000" + topic_position_bytes},
      {Subscribe{.subscription = HandleId{0x11},
                 .interest = {.pattern = "a/#",
                              .start = start,
                              .latest = false,
                              .handovers = true,
                              .durable = ""},
                 .credit_bytes = 0x12,
                 .positions = std::nullopt},
       "06 1100000000000000 03000000'a/#'" + start_bytes + "00 01 00000000 1200000000000000 00"},
      {Credit{.subscription = HandleId{0x11}, .bytes = 0x12},
       "07 1100000000000000 1200000000000000"},
      {Unsubscribe{.subscription = HandleId{0x11}}, "08 1100000000000000"},
      {Query{.query = HandleId{0x11}, .question = AskStatus{}}, "09 1100000000000000 00"},
      {Acknowledge{.subscription = HandleId{0x11}, .positions = {topic_position}},
       "0a 1100000000000000 01000000" + topic_position_bytes},
      {Call{.call = HandleId{0x11}, .topic = "px", .batch = body},
       "0b 1100000000000000 02000000'px'", body_bytes},
      {Cancel{.call = HandleId{0x11}}, "0c 1100000000000000"},
      {Return{.call = {.session = SessionId{0x11}, .call = HandleId{0x12}},
              .topic = "px",
              .failed = true,
              .batch = body},
       "0d 1100000000000000 1200000000000000 02000000'px' 01", body_bytes},
      {SurveyResponse{.survey = 0x11, .activities = {activity}, .omitted = 0x12},
       "0e 1100000000000000 01000000" + activity_bytes + "1200000000000000"},
      // From level 2 on.
      {WorkCredit{.worker = HandleId{0x11}, .capacity = 0x12, .received = Index{0x13}},
       "0f 1100000000000000 12000000 1300000000000000"},
      {WorkReport{
           .worker = HandleId{0x11},
           .sequence = Sequence{0x12},
           .lowest_awaited = Sequence{0x13},
           .topics = {{.topic = "px",
                       .generation = Generation{0x14},
                       .jobs = {{.first = Offset{0x15},
                                 .count = 0x16,
                                 .step = JobStep::fail,
                                 .delay = 0x17us,
                                 .error = "no"},
                                {.first = Offset{0x38}, .count = 0x19, .step = JobStep::finish}}}},
           .results_topic = "qy",
           .results = body},
       "10 1100000000000000 1200000000000000 1300000000000000"
       "01000000 02000000'px' 1400000000000000"
       "02000000 1500000000000000 16000000 02 01 1700000000000000 02000000'no'"
       "         3800000000000000 19000000 01 00 00000000"
       "02000000'qy'",
       body_bytes},
      {ReaderHello{{ClusterId{0x11}, SessionId{0x12}, 0x13, identity}},
       "11 1100000000000000 1200000000000000 1300000000000000" + identity_bytes},
      {WarmHello{.cluster = ClusterId{0x11}}, "12 1100000000000000"},
      {AskPlacement{.wanted = BrokerId{0x11}, .failed = {BrokerId{0x12}}},
       "13 11000000 01000000 12000000"},
      {StatusHello{.cluster = ClusterId{0x11}}, "14 1100000000000000"},
  };
  for (const auto& sample : samples) expect_frame(sample, decode_request);
  expect_every_alternative(samples);
}

TEST(GoldenRequests, EveryQuestionHasItsBytes) {
  const std::vector<Sample<Question>> samples{
      {AskStatus{}, "00"},
      {AskOwners{.topic = "px"}, "01 02000000'px'"},
      {AskTopics{.after = "px"}, "02 02000000'px'"},
      {AskStepDown{.epoch = Epoch{0x12}}, "03 1200000000000000"},
      {AskTopic{.topic = "px"}, "04 02000000'px'"},
      {AskSetRetention{.topic = "px", .changes = retention}, "05 02000000'px'" + retention_bytes},
      {AskSetRetention{.topic = "px",
                       .changes = {.messages = Retention::unlimited,
                                   .bytes = std::nullopt,
                                   .microseconds = Retention::inherited}},
       "05 02000000'px' 01 ffffffffffffffff 00 01 feffffffffffffff"},
      {AskDelete{.topic = "px", .generation = Generation{0x12}},
       "06 02000000'px' 1200000000000000"},
      {AskSetStrength{.publisher = HandleId{0x12}, .topic = "px", .name = "ann", .strength = -3},
       "07 1200000000000000 02000000'px' 03000000'ann' fdffffff"},
      {AskDurables{.after = "#job\ta/+"}, "08 08000000'#job\ta/+'"},
      {AskDeleteDurable{.name = "job"}, "09 03000000'job'"},
      {AskSurvey{.time = 1s}, "0a 40420f0000000000"},
      {AskUpgrade{}, "0b"},
      {AskAddBroker{.broker = BrokerId{0x12}, .stays_learner = true}, "0c 12000000 01"},
      {AskRemoveBroker{.broker = BrokerId{0x12}}, "0d 12000000"},
      {AskImage{.earlier = {{{Epoch{0x12}, Index{0x13}}}, Index{0x14}}},
       "0e 01000000 1200000000000000 1300000000000000 1400000000000000"},
      {AskImagePart{.checksum = 0x12, .from = 0x13}, "0f 12000000 1300000000000000"},
      {AskBlocks{.image = {{{Epoch{0x12}, Index{0x13}}}, Index{0x14}}, .ranges = {offset_range}},
       "10 01000000 1200000000000000 1300000000000000 1400000000000000 01000000" +
           offset_range_bytes},
      {AskPatternLimits{}, "11"},
      {AskSeekDurable{.name = "job",
                      .start = {.kind = StartKind::time, .value = 0x12, .lead_in = 0x13}},
       "12 03000000'job' 03 1200000000000000 1300000000000000"},
      {AskReleaseDurable{.name = "job"}, "13 03000000'job'"},
      {AskGroups{.after = "job"}, "14 03000000'job'"},
      {AskSetGroup{.name = "job", .attempts = 0x12, .backoff = 0x13us, .job_timeout = 0x14us},
       "15 03000000'job' 01 12000000 01 1300000000000000 01 1400000000000000"},
      {AskSetGroup{.name = "job"}, "15 03000000'job' 00 00 00"},
      {AskRedriveGroup{.name = "job"}, "16 03000000'job'"},
      {AskDeleteGroup{.name = "job"}, "17 03000000'job'"},
  };
  for (const auto& sample : samples) {
    expect_frame<Request>({Query{.query = HandleId{0x11}, .question = sample.value},
                           "09 1100000000000000" + sample.bytes},
                          decode_request);
  }
  expect_every_alternative(samples);
}

}  // namespace
}  // namespace tanist::wire
