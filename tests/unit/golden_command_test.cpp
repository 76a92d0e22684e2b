// The data of log entries, in disk format 1.
#include "broker/topics/command.hpp"
#include "tests/unit/golden_frames.hpp"

namespace tanist::topics {
namespace {

using namespace golden;

TEST(GoldenCommands, EveryCommandHasItsBytes) {
  const ClaimKey key{.session = SessionId{0x11}, .handle = HandleId{0x12}};
  const std::string key_bytes = " 1100000000000000 1200000000000000 ";
  const BatchTag tag{.key = key, .sequence = Sequence{0x13}, .lowest_awaited = Sequence{0x14}};
  const std::string tag_bytes = key_bytes + "1300000000000000 1400000000000000 ";

  const Span jobs{.first = Offset{0x21}, .end = Offset{0x22}};
  const std::string jobs_bytes = " 2100000000000000 2200000000000000 ";
  const std::vector<JobChange> every_step{
      {jobs, OpenJobs{.key = JobKey{0x23}, .state = JobState::settled}},
      {jobs, AssignJobs{}},
      {jobs, BeginJobs{}},
      {jobs, RetryJobs{.has_used_attempt = true, .delay = {.until = 0x24, .length = 0x25us}}},
      {jobs, GiveUpJobs{.error = "no"}},
      {jobs, SettleJobs{}}};
  ASSERT_EQ(every_step.size(), std::variant_size_v<JobChange::Step>);
  const std::string every_step_bytes = "06000000" + jobs_bytes + "00 2300000000000000 04" +
                                       jobs_bytes + "01" + jobs_bytes + "02" + jobs_bytes +
                                       "03 01 2400000000000000 2500000000000000" + jobs_bytes +
                                       "04 02000000'no'" + jobs_bytes + "05";

  const std::vector<Sample<Command>> samples{
      {OpenClaim{.key = key, .terms = claim_terms}, "34000000 00" + key_bytes + claim_terms_bytes},
      {SuspendClaim{.key = key, .cause = Cause::silent}, "12000000 01" + key_bytes + "05"},
      {ReviveClaim{.key = key}, "11000000 02" + key_bytes},
      {EndClaim{.key = key, .cause = Cause::expired}, "12000000 03" + key_bytes + "07"},
      {StoreBatch{.tag = tag,
                  .topic = "px",
                  .publisher = "ann",
                  .first_offset = Offset{0x15},
                  .count = 0x16,
                  .stored_at = 0x17,
                  .batch = body,
                  .last_key = 0x18,
                  .last_mark = 0x19},
       "50000000 04" + tag_bytes +
           "02000000'px' 03000000'ann' 1500000000000000 16000000 1700000000000000"
           "01 18000000 01 1900000000000000" +
           body_bytes},
      {RefuseBatch{.tag = tag, .status = wire::PublishStatus::too_large},
       "22000000 05" + tag_bytes + "02"},
      {TrimTopics{
           .trims = {{.topic = "px", .generation = Generation{0x11}, .first = Offset{0x12}}}},
       "1b000000 06 01000000 02000000'px' 1100000000000000 1200000000000000"},
      {SetRetention{.topic = "px", .changes = retention},
       "22000000 07 02000000'px'" + retention_bytes},
      {DeleteTopic{.topic = "px"}, "07000000 08 02000000'px'"},
      {SetStrength{.key = key, .strength = -3}, "15000000 09" + key_bytes + "fdffffff"},
      {ReadyClaim{.key = key}, "11000000 0a" + key_bytes},
      {MoveDurable{.durable = "#job\ta/+", .positions = {topic_position}},
       "2f000000 0b 08000000'#job\ta/+' 01000000" + topic_position_bytes},
      {DeleteDurable{.durable = "#job\ta/+"}, "0d000000 0c 08000000'#job\ta/+'"},
      // From level 2 on.
      {HoldDurable{.durable = "#job\ta/+", .holds = true}, "0e000000 0d 08000000'#job\ta/+' 01"},
      {SeekDurable{.durable = "#job\ta/+", .positions = {topic_position}},
       "2f000000 0e 08000000'#job\ta/+' 01000000" + topic_position_bytes},
      {SetGroup{.id = group_id, .settings = group_settings, .positions = {topic_position}},
       "53000000 0f" + group_id_bytes + group_settings_bytes + "01000000" + topic_position_bytes},
      {UpdateJobs{
           .group = "job",
           .worker = key,
           .report = ReportTag{.sequence = Sequence{0x13},
                               .lowest_awaited = Sequence{0x14},
                               .status = wire::PublishStatus::no_room},
           .partitions =
               {{.topic = "px", .frontier = Offset{0x15}, .passed = 0x16, .changes = every_step}}},
       "ce000000 10 03000000'job'" + key_bytes +
           "01 1300000000000000 1400000000000000 03"
           "01000000 02000000'px' 1500000000000000 1600000000000000" +
           every_step_bytes},
      {UpdateJobs{.group = "job", .worker = key},
       "1d000000 10 03000000'job'" + key_bytes + "00 00000000"},
      {RedriveGroup{.group = "job"}, "08000000 11 03000000'job'"},
      {DeleteGroup{.group = "job"}, "08000000 12 03000000'job'"},
      {AdvanceRelay{.topic = "px", .end = Offset{0x13}, .limit = Offset{0x14}},
       "17000000 13 02000000'px' 1300000000000000 1400000000000000"},
      {PositionDurable{.durable = "#job\ta/+",
                       .positions = {topic_position},
                       .rest = Unpositioned{start, "px"}},
       "47000000 14 08000000'#job\ta/+' 01000000" + topic_position_bytes + "01" + start_bytes +
           "02000000'px'"},
  };
  for (const auto& sample : samples) {
    SCOPED_TRACE(sample.bytes);
    expect_bytes(encode(sample.value).view(), sample.bytes);
    expect_value(decode_command(Bytes(bytes_of(sample.bytes))), sample.value);
  }
  expect_every_alternative(samples);
}

}  // namespace
}  // namespace tanist::topics
