#pragma once

#include "tests/sim/fake_disk.hpp"
#include "tests/sim/world.hpp"

namespace tanist::sim {

/// The real `Node` in a simulated shell: what `server::Server` is to `tanistd`.
class SimBroker {
 public:
  /// One that is not among the initial voters waits to be added.
  SimBroker(World& world, node::Config config);

  BrokerId id() const { return config_.replication.self; }
  Host host() const { return raw(id()); }
  FakeDisk& disk() { return disk_; }

  bool is_running() const { return life_ != nullptr; }
  bool is_awake() const { return life_ && !life_->is_frozen(); }
  /// Both go by the ballot on its disk.
  bool may_be_recovering();
  bool can_vote();
  bool can_serve() { return node_ && node_->can_serve(); }
  std::optional<Epoch> led_epoch() { return node_ ? node_->led_epoch() : std::nullopt; }
  bool has_full_history() const { return node_ && node_->has_full_history(); }
  Index log_base() const { return node_ ? node_->log().catalog().base().index : Index{0}; }
  Index synced() const { return node_ ? node_->log().synced() : Index{0}; }
  Index applied() const { return node_ ? node_->state().applied() : Index{0}; }

  /// It has never had a vote, and so has none to forget.
  bool is_newcomer() { return is_newcomer_ = is_newcomer_ && may_be_recovering(); }

  /// What it offers its peers, from its next start on.
  void install_release(Level level) { release_ = level; }
  Level release() const { return release_; }

  /// It is never started again.
  void retire();

  void start();

  /// As SIGKILL: connections close, and what was written stays. A write may be left half done.
  void kill();

  /// Connections fall silent, and unsynced bytes are at risk.
  void cut_power();

  /// Empties the data folder of a broker that is not running.
  void wipe();

  void set_room(bool has_room) { has_room_ = has_room; }
  void stall_disk(bool stalled) { disk_stalled_ = stalled; }

  void stall_tasks(bool stalled) { tasks_stalled_ = stalled; }
  void step_clock(Duration step) {
    wall_offset_ += step;
    world_.has_wrong_clock = true;
  }
  void freeze() { life_ ? life_->freeze() : void(); }
  void thaw() { life_ ? life_->thaw() : void(); }
  void transfer_leadership();

  /// Ends the faults of its process and its disk, and starts it.
  void heal();

  // From clients.
  void accept(const std::shared_ptr<Connection>& connection);
  bool holds(const Connection& connection) const { return connections_.contains(connection.id); }
  void receive(Connection& connection, const wire::Request& request);
  void receive_close(Connection& connection);

 private:
  struct LastAck {
    Epoch epoch;
    Instant at;
    bool has_room;
  };

  node::Node& node();
  storage::Recovered recover();
  std::optional<storage::Ballot> stored_ballot();
  void on_hello(BrokerId from, Level release);
  void receive(BrokerId from, const wire::PeerMessage& message);
  void greet_peers();
  void use_znodes();
  bool knows_of_full_disk();
  void lose_peer(SimBroker& peer);
  void tick();
  void flush();
  void stop();
  void restart(const Error& why);
  void send(const replication::PeerSend& send);
  void check(const node::Effects& effects);
  void write();
  void do_task();
  void use_disk(node::Effects& effects);
  void use_zookeeper(const replication::EpochRequest& request);
  void close(ConnectionId connection);

  World& world_;
  node::Config config_;
  FakeDisk disk_;
  Level release_ = highest_level;
  bool is_newcomer_;
  bool is_retired_ = false;
  bool has_room_ = true;
  bool disk_stalled_ = false;
  bool tasks_stalled_ = false;
  Duration wall_offset_ = 24h;
  std::map<std::pair<BrokerId, wire::Lane>, Pipe> lanes_;

  // These go with the process.
  std::shared_ptr<Life> life_;
  std::optional<node::Node> node_;
  std::map<ConnectionId, std::shared_ptr<Connection>> connections_;
  std::optional<storage::WriteJob> writing_;
  std::optional<node::Task> task_;
  std::optional<Result<>> written_;  // A job may be done in the middle of the other thread's.
  std::optional<Result<node::TaskResult>> task_done_;
  std::map<BrokerId, LastAck> acks_;
  std::map<BrokerId, Level> offers_;  // Of the peers that are connected.
  Instant greeted_at_{};
  bool told_of_room_ = true;
  bool knows_of_room_ = true;  // What it is told holds from the next flush.
  Index checked_{};
  bool will_flush_ = false;
  bool awaits_slice_ = false;
};

}  // namespace tanist::sim
