#pragma once

#include "broker/node/service.hpp"
#include "broker/replication/replica.hpp"
#include "broker/storage/recovery.hpp"

namespace tanist::node {

struct Config {
  ClusterId cluster{};
  replication::Config replication;
  storage::LogConfig log;
  topics::Limits limits;
};

/// A whole broker without its I/O, for both `tanistd` and the simulator. Tell it the time, then any
/// number of events, then `flush` and carry out the effects.
class Node {
 public:
  /// The shell calls `tick` this often.
  static constexpr Duration tick_interval = 10ms;

  Node(Config config, storage::Recovered recovered);

  void set_time(Instant now);
  void tick();

  void on_request(ConnectionId connection, const wire::Request& request);
  /// Any packet proves a client alive, even one that is only part of a frame.
  void on_heard(ConnectionId connection);
  void on_closed(ConnectionId connection);

  void on_peer(BrokerId from, const wire::PeerMessage& message) { replica_.on(from, message); }
  void on_peer_lost(BrokerId peer) { replica_.on_peer_lost(peer); }
  void on_endpoint(BrokerId broker, std::string endpoint) {
    roster_.set(broker, std::move(endpoint));
  }
  void on_epoch(const replication::EpochReply& reply) { replica_.on(reply); }

  void on_written() { log_.on_written(); }
  void on_read(Result<std::vector<storage::Entry>> entries);

  /// Starts a handover, if this broker leads and another can, and says whether it did.
  bool hand_over();

  Effects flush();

  std::optional<Epoch> led_epoch();
  bool can_serve();
  bool follows_leader() const { return replica_.followed().has_value(); }
  const topics::State& state() const { return state_; }
  const storage::Log& log() const { return log_; }

 private:
  /// Null if none. A service that has lost its leadership ends here, before it can use it.
  Service* service();
  void apply_committed();
  void clear_lobby();
  void redirect(ConnectionId connection);

  Config config_;
  AwakeClock clock_;
  Instant now_{};
  Effects out_;
  Roster roster_;
  storage::Log log_;
  replication::Replica replica_;
  topics::State state_;
  std::optional<Service> service_;

  /// Clients that wait to learn who serves, which saves them polling through an election.
  /// The shell limits the number of connections.
  std::map<ConnectionId, wire::Hello> lobby_;
};

}  // namespace tanist::node
