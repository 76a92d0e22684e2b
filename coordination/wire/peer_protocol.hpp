#pragma once

#include <variant>

#include "coordination/wire/client_protocol.hpp"

// What brokers say to each other. Any of it may be lost. As in client_protocol.hpp, the
// declarations are the wire format.
namespace tanist::wire {

/// "Would you vote for me?" It changes nothing, so one broker with a bad link deposes nobody.
struct Poll {
  std::uint64_t round;
  Position last;
};

struct PollReply {
  std::uint64_t round;
  bool willing;
};

struct VoteRequest {
  Position last;
};

struct VoteReply {
  bool granted;
};

/// A recovering broker counts again once it holds `barrier`.
struct Admission {
  std::uint64_t recovery;  // From its Ack; 0 for none.
  Index barrier;
};

struct Heartbeat {
  std::uint64_t round;
  Index commit;
  bool paused;  // The leader hears no majority, so followers may replace it.
  Admission admission;
};

/// "Does your log hold `previous`?" It finds appends that were lost.
struct Probe {
  std::uint64_t attempt;
  Position previous;
};

struct Append {
  Probe after;
  Index commit;
  Epoch entry_epoch;
  Bytes data;
};

struct Ack {
  std::uint64_t round;     // The latest heartbeat heard.
  Index synced;            // Up to here the log equals the leader's, and is on disk.
  std::uint64_t recovery;  // Random and not 0 while the sender is recovering.
};

/// Answers a Probe or an Append that does not fit the log.
struct Mismatch {
  std::uint64_t attempt;
  Position hint;  // The last entry that could still be common.
};

/// The leader asks a follower to stand for election now.
struct TakeOver {};

struct PeerMessage {
  using Body = std::variant<Poll, PollReply, VoteRequest, VoteReply, Heartbeat, Probe, Append, Ack,
                            Mismatch, TakeOver>;
  Epoch epoch;  // The sender's.
  Body body;
};

/// Heartbeats and votes never queue behind entries.
Lane lane_of(const PeerMessage& message);

Frame encode(const PeerMessage& message);
Result<PeerMessage> decode_peer_message(const Frame& frame);

}  // namespace tanist::wire
