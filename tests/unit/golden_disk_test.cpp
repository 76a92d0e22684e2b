// The files of a data folder, in disk format 1.
#include "broker/server/identity.hpp"
#include "broker/storage/format.hpp"
#include "tests/sim/fake_disk.hpp"
#include "tests/unit/golden.hpp"

namespace tanist::storage {
namespace {

using namespace golden;

constexpr Position third_entry{.epoch = Epoch{2}, .index = Index{3}};

TEST(GoldenDisk, FilesHaveTheirNames) {
  EXPECT_EQ(segment_file(Index{19}), "00000000000000000019.log");
  EXPECT_EQ(first_index_of("00000000000000000019.log"), Index{19});
  EXPECT_EQ(pack_file(PackId{20}), "00000000000000000020.pack");
  EXPECT_EQ(pack_id_of("00000000000000000020.pack"), PackId{20});
  EXPECT_STREQ(checkpoint_file, "checkpoint");
  EXPECT_STREQ(ballot_file, "ballot");
  EXPECT_STREQ(synced_file, "synced");
}

TEST(GoldenDisk, ABallotHasItsBytes) {
  const std::vector<Sample<Ballot>> samples{
      {{.epoch = Epoch{3}, .vote = BrokerId{2}, .recovering = true, .survivor = false},
       "'TANISTBA' 01000000 0300000000000000 02000000 01 00 bd4042ef"},
      {{.epoch = Epoch{3}, .vote = BrokerId{2}, .recovering = false, .survivor = true},
       "'TANISTBA' 01000000 0300000000000000 02000000 00 01 c95b8b0e"}};
  for (const auto& sample : samples) {
    expect_bytes(encode_ballot(sample.value), sample.bytes);
    expect_value(parse_ballot(Bytes(bytes_of(sample.bytes))), sample.value);
  }
}

TEST(GoldenDisk, ALostTailIsBothFlagsWhichAnOlderBrokerTakesForRecovering) {
  const Ballot ballot{.epoch = Epoch{3}, .vote = BrokerId{2}, .lost_tail = true};
  const std::string bytes = "'TANISTBA' 01000000 0300000000000000 02000000 01 01 bec3291d";
  expect_bytes(encode_ballot(ballot), bytes);
  expect_value(parse_ballot(Bytes(bytes_of(bytes))), ballot);
}

TEST(GoldenDisk, ASyncedMarkHasItsBytes) {
  const std::string bytes = "'TANISTSY' 01000000 0700000000000000 c99109b7";
  expect_bytes(encode_synced_mark(Index{7}), bytes);
  expect_value(parse_synced_mark(Bytes(bytes_of(bytes))), Index{7});
}

TEST(GoldenDisk, ASegmentHeaderHasItsBytes) {
  const std::string bytes = "'TANISTLG' 01000000 0200000000000000 0300000000000000 410804a5";
  expect_bytes(segment_header(third_entry), bytes);
  expect_value(parse_segment_header(bytes_of(bytes)), third_entry);
}

TEST(GoldenDisk, ARecordHasItsBytes) {
  const std::vector<Sample<Entry>> samples{
      {{.position = third_entry, .data = Bytes("data")},
       "08aeb6bd 04000000 0200000000000000 0300000000000000 'data'"},
      {{.position = {.epoch = Epoch{4}, .index = Index{5}}, .data = {}},
       "9f05e012 00000000 0400000000000000 0500000000000000"}};
  for (const auto& sample : samples) {
    expect_bytes(record_header(sample.value).append(sample.value.data.view()), sample.bytes);
    EXPECT_EQ(fields_of(parse_record(Bytes(bytes_of(sample.bytes)))), fields_of(sample.value));
  }
}

TEST(GoldenDisk, ACheckpointFileHasItsBytes) {
  const Checkpoint checkpoint{.position = third_entry, .state = Bytes("state")};
  const std::string bytes =
      "'TANISTCP' 01000000 0200000000000000 0300000000000000 df68db66 68c7fd61 'state'";
  expect_bytes(checkpoint_header(checkpoint) + "state", bytes);
  expect_value(parse_checkpoint(Bytes(bytes_of(bytes))), checkpoint);
}

TEST(GoldenDisk, APackFooterHasItsBytes) {
  const std::vector<Slot> slots{
      {.position = third_entry, .start = 0x20, .size = 0x1c},
      {.position = {.epoch = Epoch{4}, .index = Index{6}}, .start = 0x3c, .size = 0x18}};
  const std::string trailer = "'TANISTPK' 01000000 02000000 7ad2d66a ffb923b6";
  const std::string bytes =
      "0200000000000000 0300000000000000 20000000 1c000000"
      "0400000000000000 0600000000000000 3c000000 18000000" +
      trailer;
  expect_bytes(pack_footer(slots), bytes);
  expect_value(parse_pack_footer(bytes_of(bytes)), slots);
  expect_value(parse_footer_size(bytes_of(trailer)), bytes_of(bytes).size());
}

TEST(GoldenDisk, AnIdentityHasItsText) {
  const server::Identity value{.broker = BrokerId{2},
                               .voters = {BrokerId{2}, BrokerId{3}, BrokerId{5}},
                               .folder = FolderId{0x00f0'1de2'0000'0001},
                               .cluster = ClusterId{0xc105'7e20'0000'0002}};
  const std::string text = R"({"version":1,"broker":2,"voters":[2,3,5],)"
                           R"("folder":"00f01de200000001","cluster":"c1057e2000000002"})"
                           "\n";
  sim::FakeDisk saved;
  ASSERT_OK(server::save(saved, value));
  EXPECT_EQ(saved.read("identity.json", 0, Disk::whole_file)->view(), text);

  sim::FakeDisk given;
  ASSERT_OK(replace_file(given, "identity.json", text));
  expect_value(server::load_identity(given), value);
}

}  // namespace
}  // namespace tanist::storage
