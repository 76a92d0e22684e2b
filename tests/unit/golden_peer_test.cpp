// The frames between brokers, in wire format 1.
#include "tests/unit/golden_frames.hpp"

namespace tanist::wire {
namespace {

using namespace golden;

Sample<PeerMessage::Body> ack_with(Health health, const std::string& flags) {
  return {Ack{.round = 0x11, .synced = Index{0x12}, .recovery = 0x13, .health = health},
          "07 1100000000000000 1200000000000000 1300000000000000" + flags};
}

TEST(GoldenPeerMessages, EveryFrameHasItsBytesAndItsLane) {
  const std::vector<Sample<PeerMessage::Body>> samples{
      {PreVote{.round = 0x11, .last = position, .survivor = true},
       "00 1100000000000000" + position_bytes + "01"},
      {PreVoteReply{.round = 0x11, .willing = true}, "01 1100000000000000 01"},
      {VoteRequest{.last = position, .survivor = true}, "02" + position_bytes + "01"},
      {VoteReply{.granted = true}, "03 01"},
      {Heartbeat{.round = 0x11,
                 .commit = Index{0x12},
                 .isolated = true,
                 .admission = {.recovery = 0x13, .barrier = Index{0x14}}},
       "04 1100000000000000 1200000000000000 01 1300000000000000 1400000000000000"},
      {Probe{.attempt = 0x11, .previous = position}, "05 1100000000000000" + position_bytes},
      {Append{.after = {.attempt = 0x11, .previous = position},
              .commit = Index{0x12},
              .entry_epoch = Epoch{0x13},
              .data = body},
       "06 1100000000000000" + position_bytes + "1200000000000000 1300000000000000", body_bytes},
      // Two acks tell four flags apart.
      ack_with({.has_full_history = true,
                .has_room = true,
                .disk_responds = false,
                .has_zookeeper = false},
               "01 01 00 00"),
      ack_with({.has_full_history = true,
                .has_room = false,
                .disk_responds = true,
                .has_zookeeper = false},
               "01 00 01 00"),
      {Mismatch{.attempt = 0x11, .hint = position}, "08 1100000000000000" + position_bytes},
      {TimeoutNow{}, "09"},
      {InstallSnapshot{.position = position, .total_bytes = 0x11, .offset = 0x12, .data = body},
       "0a" + position_bytes + "1100000000000000 1200000000000000", body_bytes},
      {InstallSnapshotReply{.position = position, .offset = 0x11},
       "0b" + position_bytes + "1100000000000000"},
      {Fetch{.ticket = 0x11, .entries = {position}},
       "0c 1100000000000000 01000000" + position_bytes},
      {Fetched{.ticket = 0x11, .position = position, .data = body},
       "0d 1100000000000000" + position_bytes, body_bytes},
      {FetchEnd{.ticket = 0x11, .has_none = true}, "0e 1100000000000000 01"},
      {FetchRanges{.ticket = 0x11, .applied = Index{0x12}, .ranges = {offset_range}},
       "0f 1100000000000000 1200000000000000 01000000" + offset_range_bytes},
      {ReaderStatus{.is_current = true,
                    .has_readers = false,
                    .subscriptions = 0x11,
                    .read_ticket = 0x12,
                    .relayed_bytes = 0x13},
       "10 01 00 1100000000000000 1200000000000000 1300000000000000"},
      {Commit{.commit = Index{0x11}, .read_ticket = 0x12}, "11 1100000000000000 1200000000000000"},
      {Relayed{.after = position,
               .range = offset_range,
               .publisher = "ann",
               .relayed_at = 0x11,
               .batch = body,
               .relayed_bytes = 0x12},
       "12" + position_bytes + offset_range_bytes +
           "03000000'ann' 1100000000000000 1200000000000000",
       body_bytes},
  };
  const std::set<std::size_t> bulk_types{5, 6, 10, 12, 13, 14, 15, 17, 18};
  for (const auto& sample : samples) {
    const PeerMessage message{.epoch = Epoch{0x21}, .body = sample.value};
    expect_frame<PeerMessage>({message, "2100000000000000" + sample.bytes, sample.body},
                              decode_peer_message);
    EXPECT_EQ(lane_of(message) == Lane::bulk, bulk_types.contains(sample.value.index()))
        << sample.bytes;
  }
  expect_every_alternative(samples);
}

}  // namespace
}  // namespace tanist::wire
