#pragma once

#include <tanist/client.hpp>

#include "client/src/connection.hpp"
#include "client/src/dispatcher.hpp"
#include "coordination/zookeeper/leader_watch.hpp"

namespace tanist::client {

/// What a client's handles share: one mutex, a thread for the sockets, one for callbacks, the watch
/// on ZooKeeper, and the main connection to the leader.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  /// The loop's, the main connection's, and ZooKeeper's socket and pipe.
  static constexpr std::size_t descriptors =
      transport::Loop::descriptors + transport::Socket::descriptors_per_dealer + 3;

  Runtime(zk::Location zookeeper, ClientOptions options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() = default;

  Lock lock() { return Lock(mutex_); }
  Dispatcher& dispatcher() { return dispatcher_; }
  transport::Loop& loop() { return loop_; }
  const zk::Location& zookeeper() const { return zookeeper_; }
  const wire::Identity& identity() const { return identity_; }
  const std::optional<Credentials>& credentials() const { return credentials_; }
  Duration timeout() const { return timeout_; }
  Instant deadline() const { return steady_now() + timeout_; }
  Connection& connection() { return *main_; }

  /// A thread for one handle. What its callbacks throw still goes to the client's own.
  std::unique_ptr<Dispatcher> new_dispatcher();

  /// Loop thread. Why the cluster will not have this client; empty if a failed handshake may be
  /// mere chance.
  std::string explain(transport::HandshakeFailure handshake_failure) const;

  zk::LeaderWatch& watch() { return *watch_; }  // Loop thread.

  // With the lock held.
  bool is_closing() const { return closing_; }
  void throw_if_closed() const;
  Exception timed_out(Connection& connection, Duration waited) const;

  /// For one handle, to be attached at once. The connection ends with that.
  std::shared_ptr<Connection> new_connection(std::optional<BrokerId> read_from);
  void on_idle(Connection& connection);
  void on_connection(const Connection& connection, const ConnectionChanged& change);

  /// Once started, it must be closed before the last reference goes. Both without the lock.
  void start();
  /// Ends the main connection's handles, unless they have all ended by then.
  void give_up_at(Instant deadline);
  void close();

 private:
  std::set<std::shared_ptr<Connection>> copy_connections();
  void on_leader(const Result<zk::LeaderRecord>& leader);

  const zk::Location zookeeper_;
  const wire::Identity identity_;
  const std::optional<Credentials> credentials_;
  const Duration timeout_;
  const bool keeps_warm_;
  const std::function<void(const ConnectionChange&)> on_connection_;
  Dispatcher dispatcher_;
  transport::Loop loop_;

  std::mutex mutex_;
  const std::shared_ptr<Connection> main_;
  std::set<std::shared_ptr<Connection>> connections_;
  std::atomic<std::size_t> undialed_ = 0;  // They have yet to take their descriptors.
  std::condition_variable changed_;
  bool closing_ = false;
  bool closed_ = false;

  std::optional<Result<LeaderHint>> leader_;  // Loop thread only,
  std::string cluster_key_;                   // as is this.
  std::optional<zk::LeaderWatch> watch_;
  std::thread thread_;
};

}  // namespace tanist::client
