// What is around and inside the frames of wire format 1: packets, enums and batches.
#include "broker/topics/job.hpp"
#include "coordination/transport/channel.hpp"
#include "coordination/wire/batch.hpp"
#include "deploy/cluster/ports.hpp"
#include "tests/unit/golden_frames.hpp"

namespace tanist::wire {
namespace {

using namespace golden;

TEST(GoldenWire, ThePreambleHasItsBytes) {
  expect_bytes(preamble().view(), "'TANIST' 0100");
  EXPECT_EQ(preamble_version(bytes_of("'TANIST' 0100")), 1);
}

TEST(GoldenWire, APacketOfFramesHasItsBytes) {
  const std::vector<Frame> frames{{.head = Bytes("one"), .body = body},
                                  {.head = Bytes("second"), .body = {}}};
  const std::string bytes = "03000000 04000000 'one' 'body'  06000000 00000000 'second'";
  Packer packer;
  for (const Frame& frame : frames) packer.add(frame);
  expect_bytes(packer.take_packets().at(0).view(), bytes);

  Unpacker unpacker;
  unpacker.add(Bytes(bytes_of(bytes)));
  for (const Frame& frame : frames) expect_value(unpacker.next(), std::optional(frame));
}

TEST(GoldenWire, AFarewellHasItsBytes) {
  using transport::Socket;
  const std::string bytes = "00000000 03000000 'bye'";
  const Result<deploy::PortRange> ports = deploy::reserve_ports();
  const Address address{"127.0.0.1", static_cast<std::uint16_t>(ports->base)};
  transport::Loop loop;
  Bytes sent;
  const auto keep = [&](const std::string&, Bytes packet) {
    sent = std::move(packet);
    loop.stop();
  };
  const Result<Socket> listening =
      Socket::listen(loop, address, {.on_packet = keep, .on_disconnect = [] {}});
  ASSERT_OK(listening);
  Result<Socket> dialing =
      Socket::connect(loop, address, {.on_packet = keep, .on_disconnect = [&] { loop.stop(); }});
  ASSERT_OK(dialing);
  transport::Channel channel;
  channel.queue_farewell("bye");
  ASSERT_OK(channel.flush(*dialing));
  loop.run();
  expect_bytes(sent.view(), bytes);

  channel.receive(Bytes(bytes_of(bytes)));
  EXPECT_EQ(error_of(channel.next_frame()), "bye");
}

/// `values` are the bytes 0, 1, 2 and so on, and the next byte is refused.
template <class Enum>
void expect_numbered(std::initializer_list<Enum> values) {
  char byte = 0;
  const auto frame = [&] { return Frame{.head = Bytes(std::string(1, byte)), .body = {}}; };
  for (const Enum value : values) {
    EXPECT_EQ(hex(codec::encode(value).head.view()), hex(frame().head.view()));
    expect_value(codec::decode<Enum>(frame(), "enum"), value);
    ++byte;
  }
  EXPECT_FALSE(codec::decode<Enum>(frame(), "enum")) << "value " << int{byte} << " is not pinned";
}

TEST(GoldenWire, EveryValueOfEveryEnumHasItsByte) {
  expect_numbered({Lane::control, Lane::bulk});
  expect_numbered({PublishStatus::committed, PublishStatus::standby, PublishStatus::too_large,
                   PublishStatus::no_room, PublishStatus::duplicate});
  expect_numbered({Outcome::answered, Outcome::failed, Outcome::abandoned, Outcome::no_replier});
  expect_numbered({RefusalCode::other, RefusalCode::forbidden, RefusalCode::busy});
  expect_numbered({BrokerRole::leader, BrokerRole::follower, BrokerRole::recovering,
                   BrokerRole::down, BrokerRole::learner});
  expect_numbered({SkipCause::retention, SkipCause::deletion, SkipCause::damage, SkipCause::latest,
                   SkipCause::relay});
  expect_numbered({Duty::publisher, Duty::subscriber, Duty::replier});
  expect_numbered({ClaimKind::exclusive, ClaimKind::shared, ClaimKind::replier, ClaimKind::durable,
                   ClaimKind::worker});
  expect_numbered({Cause::claimed, Cause::returned, Cause::strength, Cause::closed,
                   Cause::disconnected, Cause::silent, Cause::deadline, Cause::expired,
                   Cause::conflict, Cause::forbidden});
  expect_numbered(
      {StartKind::last, StartKind::offset, StartKind::key, StartKind::time, StartKind::entry});
  expect_numbered({BlockFate::sent, BlockFate::gone, BlockFate::lost});
  expect_numbered(
      {JobStep::begin, JobStep::finish, JobStep::fail, JobStep::give_up, JobStep::hand_back});
  using topics::Caution;
  using topics::JobState;
  expect_numbered({JobState::waiting, JobState::assigned, JobState::running, JobState::dying,
                   JobState::settled});
  expect_numbered({Caution::none, Caution::confirmed, Caution::alone});
}

TEST(GoldenWire, ADurableHasItsKey) {
  const DurableId durable{.name = "job", .pattern = "a/+"};
  expect_bytes(durable.key(), "'#job' 09 'a/+'");
  EXPECT_EQ(fields_of(DurableId::from_key(bytes_of("'#job' 09 'a/+'"))), fields_of(durable));
}

TEST(GoldenWire, AGroupHasItsKey) {
  expect_bytes(group_id.key(), "'+job' 09 'a/+'");
  EXPECT_EQ(fields_of(GroupId::from_key(bytes_of("'+job' 09 'a/+'"))), fields_of(group_id));
}

TEST(GoldenWire, BothEndsCountWindowsAndFramesAlike) {
  EXPECT_EQ(cost_of(body), 4U + 256);
  EXPECT_EQ(max_awaited_batches, 256U);
  EXPECT_EQ(receipt_interval_bytes, 128_KiB);
  EXPECT_EQ(max_packet_bytes, 256_KiB);
  EXPECT_EQ(max_frame_bytes, 64_MiB + 64_KiB);
}

void expect_batch(const std::vector<BatchedMessage>& messages, std::string_view notation) {
  BatchBuilder builder;
  for (const BatchedMessage& message : messages) builder.add(message);
  expect_bytes(builder.finish().view(), notation);

  const std::string bytes = bytes_of(notation);
  ASSERT_OK(check_batch(bytes));
  std::vector<BatchedMessage> read;
  for (BatchReader reader(bytes); const BatchedMessage* message = reader.next();)
    read.push_back(*message);
  EXPECT_EQ(fields_of(read), fields_of(messages));
}

TEST(GoldenWire, HeadersHaveTheirBytes) {
  const std::vector<Header> headers{{"k", "v"}, {"name", ""}};
  std::string written;
  for (const Header& header : headers) add_header(written, header);
  const std::string bytes = bytes_of("01'k' 01'v' 04'name' 00");
  EXPECT_EQ(hex(written), hex(bytes));
  Reader reader(bytes);
  for (const Header& header : headers) EXPECT_EQ(next_header(reader), header);
  EXPECT_TRUE(reader.finished());
}

TEST(GoldenWire, BatchesHaveTheirBytes) {
  const WallTime first(0x02030405060708us);
  const std::string headers = bytes_of("01'k' 01'v' 04'name' 00");
  expect_batch({{.payload = "Lakers", .sent_at = first},
                {.payload = "", .sent_at = first + 200us, .is_key = true},
                {.payload = "hi", .sent_at = first + 16384us, .headers = headers, .mark = 300}},
               "5b9fa013 01 03000000 0807060504030200"
               "00 00 06'Lakers'"
               "01 c801 00"
               "06 808001 ac02 0a 01'k' 01'v' 04'name' 00 02'hi'");
  // It tells the flag of a mark from that of headers.
  expect_batch({{.payload = "hi", .sent_at = WallTime(1000us), .mark = 300}},
               "34263289 01 01000000 e803000000000000 04 00 ac02 02'hi'");
}

}  // namespace
}  // namespace tanist::wire
