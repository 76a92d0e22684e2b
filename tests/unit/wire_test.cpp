#include "coordination/base/random.hpp"
#include "coordination/wire/batch.hpp"
#include "coordination/wire/peer_protocol.hpp"
#include "tests/matchers.hpp"
#include "tests/unit/hex.hpp"

namespace tanist::wire {
namespace {

Bytes sample_batch() {
  BatchBuilder builder;
  builder.add({"Lakers", WallTime(1000us)});
  builder.add({"", WallTime(1200us)});
  return builder.finish();
}

std::vector<Frame> unpack(const std::vector<Bytes>& packets) {
  Unpacker unpacker;
  std::vector<Frame> frames;
  for (const Bytes& packet : packets) {
    unpacker.add(packet);
    while (const std::optional<Frame> frame = *unpacker.next()) frames.push_back(*frame);
  }
  return frames;
}

TEST(Checksum, IsTheStandardCrc32c) {
  EXPECT_EQ(crc32c("123456789"), 0xE3069283U);
  EXPECT_EQ(crc32c("6789", crc32c("12345")), 0xE3069283U);
}

TEST(Batch, HasTheDocumentedBytes) {
  EXPECT_EQ(hex(sample_batch().view()),
            "f65c83130102000000e8030000000000000000064c616b65727300c80100");
}

TEST(Batch, GivesBackPayloadsAndSendTimes) {
  const Bytes batch = sample_batch();
  EXPECT_EQ(check_batch(batch.view())->count, 2U);
  BatchReader reader(batch.view());
  EXPECT_EQ(reader.next()->payload, "Lakers");
  EXPECT_EQ(reader.next()->sent_at, WallTime(1200us));
  EXPECT_FALSE(reader.next());
}

TEST(Batch, EveryFlippedBitAndEveryCutIsNoticed) {
  const std::string whole(sample_batch().view());
  for (std::size_t bit = 0; bit < whole.size() * 8; ++bit) {
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    EXPECT_FALSE(check_batch(damaged)) << bit;
    EXPECT_FALSE(check_batch(whole.substr(0, bit / 8))) << bit;
  }
}

TEST(Batch, AWrongCountIsNoticedUnderARightChecksum) {
  for (const std::uint32_t count : {0U, 1U, 3U, UINT32_MAX}) {
    std::string forged(sample_batch().view());
    put_at(forged, 5, count);
    put_at(forged, 0, crc32c(std::string_view(forged).substr(4)));
    EXPECT_ERROR(check_batch(forged), "malformed") << count;
  }
}

TEST(Frames, SurviveAnyMixOfSizesInPacketsOfBoundedSize) {
  Random random(7);
  std::vector<Frame> frames;
  Packer packer;
  for (int made = 0; made < 300; ++made) {
    const auto part = [&] {
      return Bytes(std::string(random.below(1U << random.below(21)), static_cast<char>(made)));
    };
    packer.add(frames.emplace_back(Frame{part(), part()}));
  }
  const std::vector<Bytes> packets = packer.take_packets();
  for (const Bytes& packet : packets) EXPECT_LE(packet.size(), max_packet_bytes);
  EXPECT_TRUE(unpack(packets) == frames);
}

TEST(Frames, ALargeBodyIsNotCopied) {
  const Bytes body(std::string(64_KiB, 'x'));
  Packer packer;
  packer.add({Bytes("head"), body});
  EXPECT_EQ(static_cast<const void*>(unpack(packer.take_packets()).at(0).body.view().data()),
            body.view().data());
}

TEST(Frames, AnOversizedOneIsRefusedBeforeItArrives) {
  Unpacker unpacker;
  unpacker.add(Bytes(std::string(8, '\xff')));
  EXPECT_ERROR(unpacker.next(), "over the limit");
}

TEST(Batch, HoldsAKeyFlagAMarkAndHeadersInTheDocumentedBytes) {
  std::string headers;
  add_header(headers, {"k", "v"});
  const Bytes batch = batch_of_one({"hi", {}, headers, true, 300});
  EXPECT_THAT(hex(batch.view()), testing::EndsWith("0700ac0204016b0176026869"));
  const BatchSummary summary = *check_batch(batch.view());
  EXPECT_EQ(summary.last_key, 0U);
  EXPECT_EQ(summary.last_mark, 300U);
  EXPECT_EQ(summary.largest_message, 6U);
  EXPECT_FALSE(check_batch(batch_of_one({"hi", {}, "\x05k"}).view()))
      << "a header that is cut short";
}

TEST(Protocol, APublishHasTheDocumentedBytes) {
  Packer packer;
  packer.add(encode(Request(Publish{HandleId{1}, Sequence{5}, Sequence{4}, sample_batch()})));
  EXPECT_EQ(hex(packer.take_packets().at(0).view()),
            "290000001e000000"
            "04"
            "0100000000000000"
            "0500000000000000"
            "0400000000000000"
            "0000000000000000"
            "0000000000000000" +
                hex(sample_batch().view()));
  EXPECT_EQ(hex(preamble().view()), "54414e4953540100");
}

TEST(Protocol, NestedValuesComeBackTheSame) {
  const Frame frame = encode(Reply(Answer{
      HandleId{9},
      StatusReport{Epoch{3}, BrokerId{2}, {{BrokerId{1}, BrokerRole::down, 7, "tcp://a:1"}}}}));
  const auto reply = decode_reply(frame);
  ASSERT_OK(reply);
  EXPECT_EQ(std::get<StatusReport>(std::get<Answer>(*reply).report).brokers.at(0).endpoint,
            "tcp://a:1");
  EXPECT_TRUE(encode(*reply) == frame);
}

TEST(Protocol, MissingSpareOrUnknownBytesAreRefused) {
  const Frame frame = encode(
      Request(Claim{HandleId{1}, false, {"topic", "name", 0, wire::ClaimKind::exclusive, 1s}}));
  const std::string head(frame.head.view());
  for (std::size_t size = 0; size < head.size(); ++size)
    EXPECT_FALSE(decode_request({frame.head.slice(0, size), {}}));
  EXPECT_FALSE(decode_request({Bytes(head + "x"), {}}));
  EXPECT_FALSE(decode_request({frame.head, Bytes("a body")}));
  EXPECT_FALSE(decode_request({Bytes("\x7f"), {}}));
}

}  // namespace
}  // namespace tanist::wire
