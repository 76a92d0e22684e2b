#pragma once

#include <deque>
#include <map>

#include <zmq.hpp>

#include "client/cli/bridge/frames.hpp"
#include "client/cli/bridge/ipc_watch.hpp"
#include "client/cli/bridge/reporter.hpp"
#include "client/cli/bridge/settings.hpp"
#include "coordination/base/resolver.hpp"

namespace tanist::cli::bridge {

/// Frames that say where a reply goes: one for each proxy on the way, and an empty one at the end.
constexpr std::size_t max_envelope_frames = 16;

struct Incoming {
  Frames frames;
  std::optional<std::string> excess;  // The limit that it broke, for which its end was cut off.
  int descriptor = -1;                // As `rep`: that of the connection which brought it.
};

/// A ZeroMQ socket on one endpoint, and what is known of its peers. For one thread.
class Link {
 public:
  Link(zmq::context_t& context, Resolver& resolver, const Settings& settings, Endpoint endpoint,
       Reporter& reporter)
      : context_(context),
        resolver_(resolver),
        settings_(settings),
        endpoint_(std::move(endpoint)),
        reporter_(reporter) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { close(); }

  Result<> open();

  /// Does not wait.
  std::optional<Incoming> receive();

  /// Sends all frames, or none if the peer is gone or its queue is full. As `pub`, that is any
  /// receiver's queue, and it waits 10 ms for room.
  bool send(const Frames& frames);

  /// As `pub`. A receiver whose queue is full misses all until it has taken half of that.
  void send_past_the_full(const Frames& frames);

  const std::string& address() const { return endpoint_.address; }
  bool has_peer() const { return peers_ > 0; }

  /// Rises whenever a peer has gone.
  std::uint64_t departures() const { return departures_; }

  /// Tells apart the connections that have had this descriptor, and all others.
  std::uint64_t connection_at(int descriptor);

 private:
  friend class Links;

  void configure();
  void close();
  void tend();
  void dial();
  void follow_host();
  void renew();
  bool dials_a_sender() const {
    return settings_.socket == SocketKind::rep && endpoint_.side == Side::connect;
  }
  void read_events();
  void on_event(std::uint16_t event, int descriptor);
  void on_handshake();
  void on_disconnect();

  zmq::context_t& context_;
  Resolver& resolver_;
  const Settings& settings_;
  const Endpoint endpoint_;
  Reporter& reporter_;
  zmq::socket_t monitor_;
  zmq::socket_t socket_;
  IpcWatch ipc_watch_;
  // ZeroMQ is given numbers, since it would look a name up on the thread that serves every link.
  std::optional<Address> remote_;  // If it connects by TCP.
  std::string dialed_;             // Empty until the host has been found.
  Instant dialed_at_{};
  std::size_t dials_ = 0;
  std::string host_trouble_;
  std::size_t connections_ = 0;
  std::size_t peers_ = 0;  // The connections that have shaken hands.
  std::uint64_t departures_ = 0;
  std::uint64_t arrivals_ = 0;
  std::map<int, std::uint64_t> arrival_by_descriptor_;
  // A sender has left the socket, maybe with replies or half a request in it, so it is replaced.
  bool is_spent_ = false;
  bool told_of_absence_ = false;
  std::optional<Instant> redial_at_;  // With a new socket.
  std::optional<Instant> retry_at_;   // With this one, which no sender has used.
};

/// A link for each endpoint, so that one can be made anew and the others go on. Borrows all.
class Links {
 public:
  Links(const Settings& settings, Reporter& reporter) : settings_(settings), reporter_(reporter) {}

  Result<> open();

  /// Waits until one of `descriptors` is readable, a peer comes or goes or, if `for_messages`, a
  /// message is in. The links' state and the reporter's count move on only in here.
  void wait(std::chrono::milliseconds timeout, std::initializer_list<int> descriptors = {},
            bool for_messages = true);

  auto begin() { return links_.begin(); }
  auto end() { return links_.end(); }

 private:
  const Settings& settings_;
  Reporter& reporter_;
  zmq::context_t context_;
  Resolver resolver_{Families::ipv4};
  std::deque<Link> links_;
};

/// How long an idle bridge sleeps at a time.
constexpr std::chrono::milliseconds idle_step = 100ms;

}  // namespace tanist::cli::bridge
