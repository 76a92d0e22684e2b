#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "coordination/base/bytes.hpp"
#include "coordination/base/ids.hpp"
#include "coordination/base/result.hpp"
#include "coordination/base/units.hpp"

namespace tanist::wire {

constexpr std::uint16_t wire_version = 1;

/// No setting allows a larger message, so every broker can take whatever its leader stored.
constexpr std::size_t message_ceiling_bytes = 64_MiB;
constexpr std::size_t message_floor_bytes = 1_KiB;  // And every setting allows this.
constexpr std::size_t max_frame_bytes = message_ceiling_bytes + 64_KiB;
constexpr std::size_t max_packet_bytes = 256_KiB;

/// What a connection carries: a head of encoded fields, and a body that is passed on untouched.
struct Frame {
  Bytes head;
  Bytes body;
  bool operator==(const Frame&) const = default;
};

/// Turns frames into packets, which are ZeroMQ messages. Small frames share a packet; a large body
/// travels by reference, in as many packets as it needs.
class Packer {
 public:
  void add(const Frame& frame);
  std::vector<Bytes> take_packets();

 private:
  void add_part(const Bytes& part);
  void seal();

  std::string gathered_;
  std::vector<Bytes> packets_;
};

/// Finds the frames in a connection's packets. It copies only what spans packets.
class Unpacker {
 public:
  void add(Bytes packet);

  std::size_t held_bytes() const { return held_bytes_; }

  /// Nothing until a whole frame has arrived. An error is final for the connection.
  Result<std::optional<Frame>> next();

 private:
  struct Sizes {
    std::size_t head;
    std::size_t body;
  };

  Bytes take(std::size_t size);

  std::deque<Bytes> packets_;
  std::size_t held_bytes_ = 0;
  std::optional<Sizes> awaited_;
};

/// What a dialer can speak. The connection then has the lower of the two sides' levels.
struct Offer {
  Level level;
  std::string version;  // Of its Tanist, for operators.
};

Offer own_offer();

/// The packet before the preamble, which is where Tanist 0.1 ignores it.
Bytes encode_offer(const Offer& offer);

/// Nothing if the packet is not one.
std::optional<Offer> decode_offer(const Bytes& packet);

/// The packet after which a connection carries frames.
Bytes preamble();

/// The version that a preamble announces, or nothing if the packet is not one.
std::optional<std::uint16_t> preamble_version(std::string_view packet);

}  // namespace tanist::wire
