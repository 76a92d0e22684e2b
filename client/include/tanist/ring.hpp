#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tanist/exception.hpp>

namespace tanist {

namespace shm {
class Writer;
class Reader;
}  // namespace shm

/// The settings of a ring. They count only when the ring is made.
struct RingOptions {
  /// The ring's size, a power of two from 64 KiB to 16 GiB. A payload may take a quarter of it, but
  /// must be under 2 GiB.
  std::size_t capacity_bytes = std::size_t{16} << 20U;

  /// Lets the members of the maker's group open the ring too. They could also damage it.
  bool share_with_group = false;
};

/// Writes to a ring: a named piece of shared memory, with one writer and any number of readers on
/// one host. It needs no cluster. One thread at a time may call a writer. Calls that fail throw
/// `Exception`.
///
/// The writer never waits for a reader: it overwrites the oldest messages. If the ring's file is
/// removed, a thread of the writer's makes it anew. If that fails, every later message throws
/// `rejected`.
class RingWriter {
 public:
  /// Makes the ring, or carries on after its last whole message. Throws `rejected` if another
  /// writer has it, or it is another user's, or damaged.
  explicit RingWriter(std::string_view name, const RingOptions& options = {});

  /// Takes the ring over from another object, which can then only be closed, assigned to or
  /// destroyed.
  RingWriter(RingWriter&&) noexcept;

  /// Closes this object's ring, and takes over the other's.
  RingWriter& operator=(RingWriter&&) noexcept;

  /// Lets another writer have the ring. The ring and its messages stay.
  ~RingWriter();

  /// Returns the size of the largest payload that this ring takes. A larger one throws `rejected`.
  std::size_t max_message_bytes() const;

  /// Returns room to build the next message in, aligned to 8 bytes. Readers see nothing until
  /// `commit()`.
  std::span<char> reserve(std::size_t size);

  /// Publishes the first `size` bytes of the room from `reserve()`, and returns the message's
  /// number.
  std::uint64_t commit(std::size_t size, bool is_key = false);

  /// Reserves room, copies `payload` into it and commits it. Returns the message's number.
  std::uint64_t write(std::string_view payload, bool is_key = false);

  /// Says that the writer's own source has lost so many messages here. Readers find that in
  /// `RingMessage::lost` of the next message.
  void note_lost(std::uint64_t messages);

  /// Says that the writer's own source has taken back so many of its earlier messages. Readers find
  /// that in `RingMessage::undone` of the next message.
  void note_undone(std::uint64_t messages);

  /// Lets another writer have the ring, even while a forked child lives. Later calls throw
  /// `closed`. Room that was reserved stays mapped until destruction.
  void close();

 private:
  std::unique_ptr<shm::Writer> state_;
};

/// One message that was read from a ring.
struct RingMessage {
  /// A copy of the payload, aligned to 8 bytes. It is valid until the reader's next call.
  std::string_view payload{};

  std::uint64_t number = 0;  ///< Counts from 0, and goes on when the ring gets another writer.
  std::uint64_t missed = 0;  ///< How many messages just before it were overwritten unread.
  bool is_key = false;       ///< Whether it was written as a key message.

  /// How many messages just before it never reached the writer, such as those in a mirror's gap.
  std::uint64_t lost = 0;

  /// How many earlier messages the writer's source has taken back, as in a mirror's rewind.
  std::uint64_t undone = 0;
};

/// Where a `RingReader` starts.
enum class RingStart {
  next,      ///< At the next message to be written.
  oldest,    ///< At the oldest message that the ring holds.
  last_key,  ///< At the last key message or, if the ring holds none, as `next` does.
};

/// Reads a ring that a `RingWriter` on the same host has made. One thread at a time may call a
/// reader. Calls that fail throw `Exception`.
class RingReader {
 public:
  /// Opens the ring. Throws `unreachable` if there is no such ring yet, and `rejected` if it is
  /// damaged or closed to this user.
  explicit RingReader(std::string_view name, RingStart start = RingStart::next);

  /// Takes the position over from another object, which can then only be assigned to or destroyed.
  RingReader(RingReader&&) noexcept;

  /// Stops reading this object's ring, and takes over the other's.
  RingReader& operator=(RingReader&&) noexcept;

  /// Stops reading. The ring is not changed.
  ~RingReader();

  /// Returns the next message, or nothing, at once. It follows a ring that its writer has made
  /// anew, but does not notice one that is gone for good. It makes a system call only when there is
  /// no message, and ten times a second at most.
  std::optional<RingMessage> poll();

  /// Sleeps until there is a message, or returns nothing when the time runs out. Throws `closed` if
  /// the ring is removed, and no writer makes it anew.
  std::optional<RingMessage> next(std::chrono::milliseconds timeout);

  /// Returns a function that sleeps until the ring may have news beyond what has been read so far,
  /// and for a second at most. It reads nothing, and any thread may call it, even while the reader
  /// is used or after it has gone. So an event loop in which `next(0ms)` has found nothing can
  /// leave the waiting to another thread, and then try again.
  std::function<void()> waiter();

 private:
  std::unique_ptr<shm::Reader> state_;
};

/// What a ring holds.
struct RingContents {
  std::uint64_t capacity_bytes = 0;  ///< The ring's size.
  std::uint64_t used_bytes = 0;      ///< How much of that its messages take.
  std::uint64_t first_number = 0;    ///< That of the oldest message, or `next_number` if none.
  std::uint64_t next_number = 0;     ///< That of the next message, so how many there have been.
  std::uint64_t lost = 0;            ///< The sum of all `RingWriter::note_lost` in the ring's life.
  std::uint64_t undone = 0;          ///< The same for `RingWriter::note_undone`.
};

/// Describes one of this host's rings, or a file that only has the name of one.
struct RingStatus {
  std::string name{};            ///< Its name. A byte that is not printable is written in hex.
  std::string owner{};           ///< The user who owns the file, by name or else by number.
  std::uint32_t mode = 0;        ///< The file's permissions, such as 0600.
  std::uint64_t file_bytes = 0;  ///< The file's size, which is the memory that a ring takes.

  /// The process that opened its writer, unless there is none in the caller's PID namespace.
  std::optional<std::uint32_t> writer_pid{};

  std::optional<RingContents> contents{};  ///< Nothing if it cannot be read.
  std::string problem{};                   ///< Why it cannot be read, or else empty.
};

/// Lists this host's rings by name, and disturbs none of them. One that is damaged, closed to this
/// user or no ring at all is listed with its `problem`.
std::vector<RingStatus> list_rings();

/// Removes a ring, and returns whether there was one. Otherwise a ring outlives its writer, until a
/// reboot. Throws `rejected` while the ring has a writer.
bool remove_ring(std::string_view name);

}  // namespace tanist
