#include "client/mqtt/state/session_table.hpp"
#include "tests/unit/golden.hpp"

namespace tanist::mqtt {
namespace {

using golden::Sample;

const ConnectionKey key{"c", Offset{7}};
const std::string key_bytes = "01000000 'c' 0700000000000000 ";

const ApplicationMessage plain{"t", "hi", Qos::at_least_once};
const std::string plain_bytes =
    "01000000 't' 02000000 'hi' 01 00  00 00 00 00 00 00000000  00000000 ";

const ApplicationMessage full{
    "t", "hi", Qos::exactly_once, true, {1, 60, "ct", "rt", "cd", {{"k", "v"}}}, "p"};
const std::string full_bytes =
    "01000000 't' 02000000 'hi' 02 01  01 01  01 3c000000  01 02000000 'ct'  01 02000000 'rt' "
    "01 02000000 'cd'  01000000 01000000 'k' 01000000 'v'  01000000 'p' ";

const Cursor cursor{"r", Index{3}, Offset{4}};
const std::string cursor_bytes = "01 01000000 'r' 0300000000000000 0400000000000000 ";

const SubscriptionOptions options{Qos::exactly_once, true, false, RetainHandling::if_new, 9};
const std::string options_bytes = "02 01 00 01 09000000 ";

void expect_record(const Record& record, const std::string& bytes) {
  golden::expect_bytes(encode_record(record), "'MQJ1' " + bytes);
  golden::expect_value(decode_record(golden::bytes_of("'MQJ1' " + bytes)), record);
}

TEST(MqttJournal, EveryChangeHasItsBytes) {
  const PacketId id{0x0102};
  const std::vector<Sample<Change>> samples{
      {Heartbeat{}, "00"},
      {Connected{"c", "u", true, 5, ProducerId{6}, Will{plain, 8}},
       "01 01000000 'c' 01000000 'u' 01 05000000 0600000000000000 01 " + plain_bytes + "08000000"},
      {Disconnected{key, true, 5}, "02" + key_bytes + "01 05000000"},
      {Subscribed{key, "f", options}, "03" + key_bytes + "01000000 'f'" + options_bytes},
      {Unsubscribed{key, "f"}, "04" + key_bytes + "01000000 'f'"},
      {Advanced{key, "f", cursor}, "05" + key_bytes + "01000000 'f'" + cursor_bytes},
      {Retained{full, key}, "06" + full_bytes + "01" + key_bytes},
      {Received{key, id, true, plain}, "07" + key_bytes + "0201 01 01" + plain_bytes},
      {Refused{key, id}, "08" + key_bytes + "0201"},
      {Completed{key, id}, "09" + key_bytes + "0201"},
      {Queued{key, "f", cursor, true, {plain, {9}}},
       "0a" + key_bytes + "01000000 'f'" + cursor_bytes + "01" + plain_bytes + "01000000 09000000"},
      {Released{key, id}, "0b" + key_bytes + "0201"},
      {Delivered{key, id}, "0c" + key_bytes + "0201"},
      {WillSettled{key}, "0d" + key_bytes}};
  golden::expect_every_alternative(samples);
  for (const Sample<Change>& sample : samples) {
    expect_record(Numbered{GatewayId{1}, 2, sample.value},
                  "00 0100000000000000 0200000000000000" + sample.bytes);
  }
}

TEST(MqttJournal, SoHaveTheRecordsWithoutANumber) {
  expect_record(Dealt{"c", ProducerId{6}, {plain}},
                "01 01000000 'c' 0600000000000000" + plain_bytes + "00000000");
  expect_record(SnapshotPart{GatewayId{1}, Offset{2}, 3, 4, "xy"},
                "02 0100000000000000 0200000000000000 03000000 04000000 02000000 'xy'");
}

TEST(MqttJournal, ASnapshotHasItsBytes) {
  const ConnectionKey own{"c", Offset{1}};
  SessionTable table;
  std::uint64_t number = 0;
  for (const Change& change :
       std::vector<Change>{Heartbeat{}, Connected{"c", "u", true, 5, ProducerId{6}, Will{plain, 8}},
                           Subscribed{own, "f", options}, Received{own, PacketId{2}, false, plain},
                           Queued{own, "f", cursor, false, {plain}}}) {
    ASSERT_TRUE(table.apply({GatewayId{1}, number, change}, {Offset{number}, Index{10}, 16us}));
    ++number;
  }
  const std::string bytes =
      "1000000000000000 1000000000000000 "  // The clock, and the last commit time.
      "01000000 0100000000000000 0500000000000000 0400000000000000 01000000 0000000000000000 "
      "01000000 01000000 'c' 0100000000000000" +  // The wills.
      plain_bytes +
      "08000000 0800000000000000 0100000000000000 00 0000000000000000 0000000000000000 "
      "01000000 01000000 'c' 01000000 'u' 0600000000000000 05000000 0100000000000000 "  // Sessions.
      "01 0100000000000000 0000000000000000 "
      "01000000 01000000 'f'" +
      options_bytes + "0a00000000000000 0200000000000000 0200000000000000" + cursor_bytes +
      "01000000 0200 01 0300000000000000 "
      "01000000 0100 0000000000000000" +
      plain_bytes +
      "00000000 00 "
      "0100000000000000 0100 "
      "01000000" +  // The retained messages.
      plain_bytes +
      "0300000000000000 1000000000000000";
  golden::expect_bytes(table.snapshot(), bytes);

  const Result<SessionTable> read = SessionTable::from_snapshot(golden::bytes_of(bytes));
  ASSERT_OK(read);
  golden::expect_bytes(read->snapshot(), bytes);
  EXPECT_EQ(read->bytes(), table.bytes());
}

TEST(MqttJournal, ARecordIsNoLargerThanItsMessageAndTheOverhead) {
  const std::string longest(max_name_bytes, 'x');
  const Delivery delivery{full, std::vector<std::uint32_t>(1000, 1)};
  const Record largest = Numbered{{}, 0, Queued{{longest}, longest, {longest}, false, delivery}};
  EXPECT_LE(encode_record(largest).size(), delivery.size() + record_overhead_bytes);
}

}  // namespace
}  // namespace tanist::mqtt
