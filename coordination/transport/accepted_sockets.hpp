#pragma once

#include <list>
#include <map>
#include <optional>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/time.hpp"

namespace tanist::transport {

/// The TCP sockets behind a ROUTER, by descriptor. ZeroMQ accepts without a limit and offers no way
/// to close a connection, so this shuts sockets down, and ZeroMQ then closes them.
///
/// Only an idle socket is shut down: one that no admitted connection holds. News of a descriptor
/// may be late, and its number in use again. A late `hold` then spares the newer socket until the
/// `release`, and does no other harm.
class AcceptedSockets {
 public:
  /// Takes two descriptors of its own, so that it needs none when none is left.
  Result<> open(std::uint16_t listening_port);

  void on_accepted(int descriptor, Instant now);
  void on_disconnected(int descriptor);

  bool is_open(int descriptor) const { return entries_.contains(descriptor); }

  void hold(int descriptor);
  void release(int descriptor, Instant now);

  /// Shuts down those that have been idle longest, until at most `limit` sockets are left or none
  /// is idle. Both return how many they shut down.
  std::size_t shut_down_beyond(std::size_t limit);
  std::size_t shut_down_idle_since(Instant since);

 private:
  /// The bytes of the other side's address and port, which tell one socket from the next.
  using Remote = std::string;

  struct Idle {
    int descriptor;
    Instant since;
  };
  struct Entry {
    Remote remote;
    std::optional<std::list<Idle>::iterator> idle{};
  };

  /// Nothing unless `descriptor` is a connection to our port.
  std::optional<Remote> remote_of(int descriptor) const;
  void shut_down_oldest();

  std::uint16_t port_ = 0;
  Descriptor placeholder_;
  Descriptor copy_;  // Of the placeholder, or of the socket that is being shut down.
  std::map<int, Entry> entries_;
  std::map<int, std::size_t> holds_;
  std::list<Idle> idle_;  // The oldest first.
};

}  // namespace tanist::transport
