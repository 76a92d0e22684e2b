#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <tanist/exception.hpp>

// A named ring in shared memory, for one writer and any number of readers on one host. It needs no
// cluster. One thread at a time may call an object. Calls that fail throw `Exception`.
namespace tanist {

namespace shm {
class Writer;
class Reader;
}  // namespace shm

/// These count only when the ring is made.
struct RingOptions {
  /// A power of two from 64 KiB to 16 GiB. A payload may be a quarter of it, but under 2 GiB.
  std::size_t capacity_bytes = std::size_t{16} << 20U;

  /// Lets the members of the maker's group open it too. They could also damage it.
  bool share_with_group = false;
};

/// Never waits for a reader: it overwrites the oldest messages. If the ring's file is removed, a
/// thread of the writer's makes it anew. If that fails, every later message throws `rejected`.
class RingWriter {
 public:
  /// Makes the ring, or carries on after its last whole message. Throws `rejected` if another
  /// writer has it, or it is another user's, or damaged.
  explicit RingWriter(std::string_view name, const RingOptions& options = {});
  RingWriter(RingWriter&&) noexcept;
  RingWriter& operator=(RingWriter&&) noexcept;
  ~RingWriter();

  std::size_t max_message_bytes() const;

  /// Room to build the next message in, aligned to 8 bytes. Readers see nothing until `commit`.
  std::span<char> reserve(std::size_t size);

  /// Publishes the first `size` bytes of that room, and returns the message's number.
  std::uint64_t commit(std::size_t size, bool is_key = false);

  /// Both, with a copy between them.
  std::uint64_t write(std::string_view payload, bool is_key = false);

  /// Lets another writer have the ring, even while a forked child lives. Later calls throw
  /// `closed`. Room that was reserved stays mapped until destruction.
  void close();

 private:
  std::unique_ptr<shm::Writer> state_;
};

struct RingMessage {
  /// A copy, aligned to 8 bytes, which is good until the reader's next call.
  std::string_view payload{};
  std::uint64_t number = 0;  // Counts from 0, across writers.
  std::uint64_t missed = 0;  // So many before it were overwritten before they were read.
  bool is_key = false;
};

enum class RingStart {
  next,
  oldest,
  last_key,  // As `next`, if the ring holds no key message.
};

class RingReader {
 public:
  /// Throws `unreachable` if there is no such ring yet, and `rejected` if it is damaged or closed
  /// to this user.
  explicit RingReader(std::string_view name, RingStart start = RingStart::next);
  RingReader(RingReader&&) noexcept;
  RingReader& operator=(RingReader&&) noexcept;
  ~RingReader();

  /// Returns at once. It follows a ring that its writer has made anew, but does not notice one that
  /// is gone for good. Only with no message does it make a system call, ten times a second at most.
  std::optional<RingMessage> poll();

  /// Sleeps until the writer wakes it, or the time runs out. Throws `closed` if the ring is
  /// removed, and no writer makes it anew.
  std::optional<RingMessage> next(std::chrono::milliseconds timeout);

 private:
  std::unique_ptr<shm::Reader> state_;
};

/// A ring outlives its writer, until this or a reboot. Returns whether there was one. Throws
/// `rejected` while it has a writer.
bool remove_ring(std::string_view name);

}  // namespace tanist
