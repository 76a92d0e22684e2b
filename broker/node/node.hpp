#pragma once

#include "broker/node/incident_log.hpp"
#include "broker/node/reader_service.hpp"
#include "broker/node/service.hpp"
#include "broker/node/stats_collector.hpp"
#include "broker/node/task_scheduler.hpp"
#include "broker/node/topic_inspector.hpp"
#include "broker/replication/replica.hpp"
#include "broker/storage/recovery.hpp"

namespace tanist::node {

/// A whole broker without its I/O, for both `tanistd` and the simulator. Tell it the time, then any
/// number of events, then `flush` and carry out the effects.
class Node : private replication::StateMachine {
 public:
  /// The shell calls `tick` this often.
  static constexpr Duration tick_interval = 10ms;

  /// `state` is that of the recovered checkpoint.
  Node(Config config, storage::Recovered recovered, topics::State state);

  void set_time(Instant now, WallTime wall_time);
  void set_room(bool has_room) { health_.has_room = has_room; }
  void set_zookeeper(bool is_connected) { health_.has_zookeeper = is_connected; }
  void set_max_connections(std::size_t clients) { max_connections_ = clients; }
  void set_topic_table_wanted(bool is_wanted) { inspector_.set_table_wanted(is_wanted); }
  void tick();

  /// `rights` come with a Hello, and hold for its connection until `on_rights` gives others.
  void on_request(ConnectionId connection, const wire::Request& request,
                  const SharedRights& rights = Rights::all());
  /// Null if the client's key is no longer known.
  void on_rights(ConnectionId connection, const SharedRights& rights);
  /// Any packet proves a client alive, even one that is only part of a frame.
  void on_heard(ConnectionId connection);
  void on_closed(ConnectionId connection);

  void on_peer(BrokerId from, const wire::PeerMessage& message);
  void on_bulk_heard(BrokerId peer) { replica_.on_bulk_heard(peer); }
  void on_peer_connected(BrokerId peer, wire::Offer offer) {
    brokers_.on_connected(peer, std::move(offer));
  }
  void on_peer_lost(BrokerId peer);

  /// The brokers whose removal ZooKeeper shows.
  void on_removed(std::vector<BrokerId> brokers) { replica_.set_removed(std::move(brokers)); }
  void on_endpoint(BrokerId broker, std::string endpoint) {
    brokers_.set_endpoint(broker, std::move(endpoint));
  }
  void on_epoch(const replication::EpochReply& reply) { replica_.on(reply); }

  void on_written();
  void on_task_done(Result<TaskResult> outcome);

  /// Starts a leadership transfer, if this broker leads and another can, and says whether it did.
  bool transfer_leadership();

  Effects flush();

  // After a `flush`. None walks through all the topics or clients. `view_topic` reads all durables.
  Readiness readiness();
  Stats stats();
  TopicView view_topic(const std::string& name);
  const std::shared_ptr<const TopicTable>& topic_table() const { return inspector_.table(); }

  std::optional<Epoch> led_epoch();
  bool can_serve();
  bool follows_leader() const { return replica_.followed().has_value(); }
  bool has_readers() const { return told_status_.has_readers; }
  bool has_full_history() const { return replica_.has_full_history(); }

  /// The one in force, which may not be committed yet.
  const wire::Configuration& members() const { return replica_.configuration(); }
  const topics::State& state() const { return state_; }
  const storage::Log& log() const { return log_; }

 private:
  /// Followers can commit without the leader's own disk. When that falls this far behind, the
  /// leader stops answering, which stops its publishers.
  static constexpr std::size_t max_unsynced_bytes = 64_MiB;

  /// A client that has said hello since the last flush, or waits to learn who serves.
  struct Greeting {
    wire::Hello hello;
    SharedRights rights;
    bool is_reader;
  };

  /// Null if none. A service that has lost its role ends here, before it can use it.
  ClientService* service();
  bool can_serve_readers();
  void begin_service();
  void end(auto& service);
  bool is_of_this_cluster(ConnectionId connection, ClusterId cluster);
  void greet(ConnectionId connection, Greeting greeting);
  void tell_leader_of_readers();
  void tell_warm_connections();
  storage::Checkpoint snapshot() const override { return state_.snapshot(); }
  Result<> restore(const storage::Checkpoint& checkpoint) override;
  const std::optional<wire::Configuration>& configuration() const override {
    return state_.configuration();
  }
  bool contradicts(Position position) const override;
  void apply_committed();
  void admit_waiting_clients();
  void redirect(ConnectionId connection);

  // In node_stats.cpp.
  std::optional<BrokerId> working_leader();
  void watch_for_incidents();
  void count_copied_bytes();
  Stats stats_without_lists();
  wire::StatusReport status_for_client(const Rights& rights);
  void answer(ConnectionId connection, const wire::StatusHello& hello, const Rights& rights);

  Config config_;
  AwakeClock awake_clock_;
  Clocks clocks_;
  std::optional<Instant> steady_time_;  // Unlike `clocks_.now`, it goes on during a stall.
  Effects out_;
  BrokerDirectory brokers_;
  storage::Log log_;
  topics::State state_;
  history::Store store_{state_, log_, config_.log};
  RangeRepair range_repair_{store_};
  replication::Replica replica_;
  Compactor compactor_;
  TaskScheduler tasks_{log_, store_.table(), range_repair_, compactor_};
  StatsCollector stats_;
  wire::Health health_;
  Instant disk_idle_at_{};
  Instant task_idle_at_{};
  delivery::RelayBuffer relays_{state_, config_.limits};
  TopicInspector inspector_{store_, relays_, config_.limits};
  IncidentLog incidents_;
  std::uint64_t copied_bytes_ = 0;
  std::size_t max_connections_ = SIZE_MAX;
  std::optional<Service> service_;
  std::optional<ReaderService> readers_;  // Never together with `service_`.
  Instant next_slice_{};

  Random random_{config_.replication.seed + 1};
  std::uint64_t relayed_bytes_ = 0;  // From the leader's last `Relayed`.
  wire::ReaderStatus told_status_{};
  bool owes_status_ = false;

  // The shell limits the number of connections.
  std::map<ConnectionId, Greeting> waiting_clients_;  // Waiting saves them polling in an election.
  std::map<ConnectionId, Epoch> warm_;  // With the last epoch that each was told this broker leads.
  Epoch warm_told_{};
};

}  // namespace tanist::node
