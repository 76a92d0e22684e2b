#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "coordination/base/units.hpp"

// The bytes of a ring: see docs/ring.md. A position counts all the bytes ever written.
namespace tanist::shm {

constexpr std::uint64_t ring_magic = 0x47'52'54'53'49'4e'41'54;  // "TANISTRG"
constexpr std::uint32_t ring_version = 1;
constexpr std::size_t smallest_capacity = 64_KiB;
constexpr std::size_t largest_capacity = 16 * 1024_MiB;

/// The header and the futex each begin a section, which is whole pages on any system.
constexpr std::size_t section_bytes = 64_KiB;
constexpr std::size_t data_start = 2 * section_bytes;

/// A place at which the writer's own source lost messages, or took some back. The counts are totals
/// over the ring's life, so a reader that misses a break still learns of it from the next.
struct Break {
  std::atomic<std::uint64_t> number;  // Of the message after it.
  std::atomic<std::uint64_t> lost;
  std::atomic<std::uint64_t> undone;
};

constexpr std::size_t break_slots = 1024;

/// Only the writer changes it. What changes at different rates lies on different cache lines.
struct Header {
  std::atomic<std::uint64_t> magic;  // Set last.
  std::uint32_t version;
  std::uint32_t capacity_bits;

  alignas(128) std::atomic<std::uint64_t> head;  // The end of the last whole message.
  std::atomic<std::uint64_t> last_key;           // One more than its position, or 0.
  std::atomic<std::uint64_t> breaks;             // How many there have been.
  alignas(128) std::atomic<std::uint64_t> tail;  // A message; all before it may be overwritten.

  // Tanist 0.1 leaves these and `breaks` as zeros, and never reads them.
  alignas(128) std::array<Break, break_slots> recent_breaks;

  Break& break_at(std::uint64_t index) { return recent_breaks.at(index % break_slots); }

  /// The slot of the one before may be in the middle of being used again.
  std::uint64_t oldest_break() const {
    return std::max<std::uint64_t>(breaks, break_slots - 1) - (break_slots - 1);
  }

  void add_break(std::uint64_t index, std::uint64_t number, std::uint64_t lost,
                 std::uint64_t undone) {
    Break& slot = break_at(index);
    slot.number = number;
    slot.lost = lost;
    slot.undone = undone;
    breaks = index + 1;
  }
};
static_assert(sizeof(Header) <= section_bytes);

/// The doorbell: a futex, and the one word that readers write. It is odd while some reader may be
/// asleep on it.
using Futex = std::atomic<std::uint32_t>;

/// Before each payload. At the head there is one with only its number, the next to be given.
struct Record {
  std::uint64_t number;
  std::uint32_t size;
  std::uint32_t is_key;
};

constexpr std::size_t footprint_of(std::size_t payload_bytes) {
  return sizeof(Record) + (payload_bytes + 7) / 8 * 8;
}

}  // namespace tanist::shm
