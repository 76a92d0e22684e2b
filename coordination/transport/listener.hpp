#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "coordination/base/ids.hpp"
#include "coordination/transport/accepted_sockets.hpp"
#include "coordination/transport/channel.hpp"

namespace tanist::transport {

/// Incoming connections, on one ROUTER. Loop thread only. Handlers are never called from inside a
/// method, and may call any.
///
/// A connection is idle until it is admitted, and again once we have hung up. One that stays idle
/// is closed, as is the one that has been idle longest when there are too many sockets. So whoever
/// says hello promptly gets in, however many say nothing.
class Listener {
 public:
  /// For all unfinished frames. Beyond it the quietest sender is dropped, and will send again.
  static constexpr std::size_t partial_pool_bytes = 2 * wire::max_frame_bytes;

  struct Handlers {
    /// Some bytes have arrived, perhaps only part of a frame.
    std::function<void(ConnectionId)> on_heard;
    std::function<void(ConnectionId, const wire::Frame&)> on_frame;
    /// The connection has gone or has sent nonsense. Not called after `hang_up`.
    std::function<void(ConnectionId, const Error& why)> on_closed;
  };

  struct Limits {
    std::size_t clients = 0;
    std::size_t sockets = SIZE_MAX;  // With those of peers, and the idle ones.
    std::string set_by{};            // For the client that is one too many.
    Duration idle_time = 10s;        // Longer than a client waits for a crowd's handshakes.
  };

  /// Idle connections that were closed.
  struct Closed {
    std::uint64_t timed_out = 0;
    std::uint64_t evicted = 0;
  };

  Listener(Loop& loop, Limits limits, Handlers handlers);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  /// On a numeric address.
  Result<> listen(const Address& address, std::optional<ServerAuth> auth = {});

  /// For an open connection that has said hello. Peers do not count against the limit of clients.
  /// A quiet one is seldom probed, until it is admitted again.
  Result<> admit_client(ConnectionId connection, bool is_quiet = false);
  void admit_peer(ConnectionId connection);

  /// Clients beyond a lower limit are dropped, the newest first.
  void set_limits(Limits limits);
  const Limits& limits() const { return limits_; }
  const Closed& closed_idle() const { return closed_idle_; }

  std::vector<ConnectionId> connections() const;
  std::size_t count_connections() const { return channels_.size(); }
  std::size_t partial_bytes() const { return partial_bytes_; }

  /// Of an open connection. Nothing on a cluster without keys.
  const std::optional<PublicKey>& key_of(ConnectionId connection) const {
    return channels_.at(connection).key();
  }

  /// Of an open connection.
  const wire::Offer& offer_of(ConnectionId connection) const {
    return sources_.at(connection).offer;
  }

  /// The highest that both sides speak.
  Level level_of(ConnectionId connection) const;

  bool is_within_large_frame(ConnectionId connection) const {
    const auto partial = partials_.find(connection);
    return partial != partials_.end() && partial->second.bytes >= wire::max_packet_bytes;
  }

  /// Frames leave at `flush`. Those for a connection that has closed are dropped.
  void send(ConnectionId connection, const wire::Frame& frame);
  void flush();

  /// Sends what is queued and then `reason`, which asks the other side to close. Whatever else it
  /// sends is ignored.
  void hang_up(ConnectionId connection, const std::string& reason);

 private:
  void on_packet(const std::string& route, Bytes packet);
  void on_socket(int descriptor, bool is_open);
  void hold(ConnectionId connection);
  Error too_many_clients() const;
  void read_frames(ConnectionId connection);
  void account(ConnectionId connection);
  void on_first_packet(const std::string& route, const Bytes& packet);
  void on_preamble(ConnectionId connection, const Bytes& packet);
  void suspect(ConnectionId connection);
  void probe(ConnectionId connection);
  void probe_suspects();
  void keep_alive();
  void forget(ConnectionId connection);
  void close(ConnectionId connection, const Error& why);
  void close_soon(ConnectionId connection, const Error& why);

  Loop& loop_;
  Limits limits_;
  Handlers handlers_;
  std::optional<Socket> socket_;
  std::map<ConnectionId, Channel> channels_;
  std::unordered_map<std::string, ConnectionId> by_route_;
  std::set<ConnectionId> unflushed_;
  std::uint64_t connections_ = 0;

  struct Source {
    int descriptor;
    wire::Offer offer;
    bool has_preamble = false;
    bool is_held = false;
    bool is_quiet = false;
  };
  std::map<ConnectionId, Source> sources_;
  std::set<ConnectionId> clients_;
  AcceptedSockets accepted_;
  Closed closed_idle_;
  Instant awake_{};  // Counts keep-alive intervals, so a stall of our own counts as one.

  /// A connection that is in the middle of a frame.
  struct Partial {
    std::size_t bytes = 0;
    std::uint64_t heard = 0;  // The count of all packets, when its last came.
  };
  std::map<ConnectionId, Partial> partials_;
  std::size_t partial_bytes_ = 0;
  std::uint64_t packets_ = 0;

  Timer keep_alive_timer_;
  Timer probe_timer_;
  std::set<std::pair<int, ConnectionId>> by_descriptor_;
  std::map<ConnectionId, int> suspects_;  // Each may have ended, and has so many probes to come.
};

}  // namespace tanist::transport
