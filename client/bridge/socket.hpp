#pragma once

#include <sys/epoll.h>

#include <deque>
#include <map>

#include <zmq.hpp>

#include "client/bridge/bridge.hpp"
#include "client/bridge/frames.hpp"
#include "client/bridge/ipc_watch.hpp"
#include "client/bridge/warning_log.hpp"
#include "coordination/base/descriptor.hpp"
#include "coordination/base/resolver.hpp"

namespace tanist::bridge {

/// Frames that say where a reply goes: one for each proxy on the way, and an empty one at the end.
constexpr std::size_t max_envelope_frames = 16;

struct Incoming {
  Frames frames;
  std::optional<std::string> exceeded_limit;  // The one for which its end was cut off.
  int descriptor = -1;                        // As `rep`: that of the connection which brought it.
};

/// A ZeroMQ socket on one endpoint, and what is known of its peers. For one thread.
class Socket {
 public:
  Socket(zmq::context_t& context, const Descriptor& epoll, Resolver& resolver,
         const Settings& settings, Endpoint endpoint, WarningLog& warnings)
      : context_(context),
        epoll_(epoll),
        resolver_(resolver),
        settings_(settings),
        endpoint_(std::move(endpoint)),
        warnings_(warnings) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(); }

  Result<> open();

  /// Does not wait, and may find a message only after the next `SocketSet::wait`.
  std::optional<Incoming> receive();

  /// Sends all frames, or none if the peer is gone or its queue is full. As `pub`, that is any
  /// receiver's queue, and it waits 10 ms for room.
  bool send(const Frames& frames);

  /// As `pub`, skips any receiver whose queue is full, until that receiver has read half of it.
  void send_lossy(const Frames& frames);

  const std::string& address() const { return endpoint_.address; }
  bool has_peer() const { return peers_ > 0; }

  /// Rises whenever a peer has gone.
  std::uint64_t disconnects() const { return disconnects_; }

  /// Tells apart the connections that have had this descriptor, and all others.
  std::uint64_t connection_at(int descriptor);

 private:
  friend class SocketSet;

  void configure();
  void close();
  void watch(zmq::socket_t& socket, int operation);
  bool has_input();
  void maintain();
  void retry_sender();
  void dial();
  void re_resolve();
  void reopen();
  bool dials_a_sender() const {
    return settings_.socket == SocketKind::rep && endpoint_.side == Side::connect;
  }
  void read_events();
  void on_event(std::uint16_t event, int descriptor);
  void on_handshake();
  void on_disconnect();

  zmq::context_t& context_;
  const Descriptor& epoll_;
  Resolver& resolver_;
  const Settings& settings_;
  const Endpoint endpoint_;
  WarningLog& warnings_;
  zmq::socket_t monitor_;
  zmq::socket_t socket_;
  // ZeroMQ's descriptor signals only what is new, and any call on the socket may use that up. So a
  // socket that has been signalled or used stays active until `has_input` finds nothing.
  bool is_active_ = false;
  Instant maintain_at_{};  // Even if it is not active.
  IpcWatch ipc_watch_;
  // ZeroMQ is given numbers, since it would look a name up on the thread that serves every socket.
  std::optional<Address> remote_;  // If it connects by TCP.
  std::string dialed_;             // Empty until the host has been found.
  Instant dialed_at_{};
  Instant resolve_at_{};
  std::size_t dials_ = 0;
  std::string resolve_error_;
  std::size_t connections_ = 0;
  std::size_t peers_ = 0;  // The connections that have shaken hands.
  std::uint64_t disconnects_ = 0;
  std::uint64_t last_connection_id_ = 0;
  std::map<int, std::uint64_t> connection_ids_;
  // A sender has left the socket, maybe with replies or half a request in it, so it is replaced.
  bool is_stale_ = false;
  bool warned_of_no_peer_ = false;
  std::optional<Instant> redial_at_;  // With a new socket.
  std::optional<Instant> retry_at_;   // With this one, which no sender has used.
  Duration retry_delay_{};            // The last one.
};

/// A socket for each endpoint, so that one can be reopened while the others go on. Borrows its
/// arguments.
class SocketSet {
 public:
  SocketSet(const Settings& settings, WarningLog& warnings)
      : settings_(settings), warnings_(warnings) {}

  Result<> open();

  /// Waits until one of `descriptors` is readable, a peer comes or goes or, if `for_messages`, a
  /// message is in. The sockets' state and the warning log move on only in here. Sockets with no
  /// news cost it next to nothing.
  void wait(std::chrono::milliseconds timeout, std::initializer_list<int> descriptors = {},
            bool for_messages = true);

  auto begin() { return sockets_.begin(); }
  auto end() { return sockets_.end(); }

 private:
  const Settings& settings_;
  WarningLog& warnings_;
  zmq::context_t context_;
  Descriptor epoll_;  // Watches every socket and its monitor.
  std::vector<epoll_event> signalled_;
  Resolver resolver_{Families::ipv4_first};
  std::deque<Socket> sockets_;
};

/// How long an idle bridge sleeps at a time.
constexpr std::chrono::milliseconds idle_timeout = 100ms;

}  // namespace tanist::bridge
