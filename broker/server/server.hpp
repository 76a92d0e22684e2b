#pragma once

#include "broker/server/free_space_monitor.hpp"
#include "broker/server/identity.hpp"
#include "broker/server/keyring.hpp"
#include "broker/server/monitor.hpp"
#include "broker/server/peers.hpp"
#include "broker/server/posix_disk.hpp"
#include "broker/server/settings.hpp"
#include "coordination/transport/background_thread.hpp"
#include "coordination/transport/listener.hpp"
#include "coordination/zookeeper/coordinator.hpp"

namespace tanist::server {

/// The shell of a broker that has joined its cluster: it turns sockets, disks, timers and ZooKeeper
/// into the node's events, and carries out its effects. Loop thread only. Borrows its dependencies.
class Server {
 public:
  struct Dependencies {
    const Settings& settings;
    transport::Loop& loop;
    PosixDisk& disk;
    Identity& identity;
    transport::Listener& listener;
    zk::Coordinator& coordinator;
    const Keyring& keyring;
    Monitor& monitor;
  };

  /// `on_stopped` is called after `shut_down`, or with the error that ends the broker.
  Server(const Dependencies& dependencies, storage::Recovered recovered, topics::State state,
         std::function<void(Result<>)> on_stopped);

  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { deps_.disk.wait_for_descriptors(false); }  // Or its threads might never end.

  void on_heard(ConnectionId connection);
  void on_frame(ConnectionId connection, const wire::Frame& frame);
  void on_closed(ConnectionId connection, const Error& why);
  void on_endpoint(BrokerId broker, const std::string& endpoint);
  void on_removed(std::vector<BrokerId> brokers) { node().on_removed(std::move(brokers)); }
  void on_permissions();

  /// Counts a connection that was dropped, and logs why.
  void log_dropped_connection(const std::string& reason);

  /// Hands the leadership over first, if it has it.
  void shut_down();
  std::size_t count_peers() const { return peers_.count(); }
  bool follows_leader() const { return node_.follows_leader(); }

 private:
  /// The node, told the time. Its effects are carried out once the events at hand are dealt with.
  node::Node& node();

  Result<> receive(ConnectionId connection, const wire::Frame& frame);
  Result<> check_peer(ConnectionId connection, const wire::PeerHello& hello) const;
  Result<> admit_peer(ConnectionId connection, const wire::PeerHello& hello);
  Result<> admit_client(ConnectionId connection, wire::Request greeting);
  bool is_removed(BrokerId broker) const;
  void dismiss_peer(ConnectionId connection);
  void follow_configuration();
  void save_identity(Identity next);
  void tick();
  void count_idle_connections();
  void flush();
  void send(const node::Effects& effects);
  void write(const std::shared_ptr<const storage::WriteJob>& job);
  void use_disk(node::Effects& effects);
  void use_zookeeper(node::Effects& effects);
  void log(const node::Effects& effects);
  void show();

  Dependencies deps_;
  std::function<void(Result<>)> on_stopped_;
  node::Node node_;
  Peers peers_;
  std::map<ConnectionId, wire::PeerHello> peer_connections_;
  std::optional<Epoch> announced_epoch_;
  std::optional<wire::Configuration> configuration_;  // The last that was applied and acted on.
  bool will_flush_ = false;
  Instant count_idle_at_{};
  std::optional<Instant> stop_by_;
  monitoring::ShellCounts counts_;
  std::optional<std::pair<node::Readiness, bool>> shown_;  // And whether it was stopping.
  transport::Timer ticker_;
  transport::Timer slice_timer_;
  bool awaits_slice_ = false;
  transport::Timer write_retry_;
  FreeSpaceMonitor free_space_;
  bool had_room_ = true;
  PosixDisk task_disk_;
  transport::BackgroundThread writer_;
  transport::BackgroundThread tasks_;
};

}  // namespace tanist::server
