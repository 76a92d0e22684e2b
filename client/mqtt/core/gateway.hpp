#pragma once

#include "client/mqtt/core/connection.hpp"
#include "client/mqtt/core/will_sender.hpp"
#include "client/mqtt/state/checkpoint.hpp"

namespace tanist::mqtt {

/// One run of a gateway: its connections, and its copy of the table. It has no clock and does no
/// I/O but through `Stream` and `Cluster`. Its shell tells it the time and what has happened, and
/// calls `run` when it is asked to.
class Gateway {
 public:
  static constexpr Duration tick_interval = 100ms;

  struct Settings {
    Limits limits;
    std::vector<std::string> relayed;
    std::uint64_t seed;
    std::function<void()> request_run;
    std::function<void(const std::string&)> warn;
    std::size_t least_snapshot_interval_bytes = 4_MiB;
  };

  /// Borrows `cluster`, `users` and `stats`. It must be given the records from `checkpoint.next`
  /// on.
  Gateway(Settings settings, Cluster& cluster, Authenticator& users, Stats& stats,
          Checkpoint checkpoint, Instant now);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  void set_time(Instant now) { context_.now = now; }
  void accept(std::unique_ptr<Stream> stream);
  void on_record(std::string_view bytes, const Place& place);
  void on_append_failed() { must_send_again_ = true; }
  void on_users_changed();
  void tick();
  void run();

  /// Closes every connection. Only destroying it may follow.
  void shut_down(const Answer& answer);

  /// Its first record has come back, so it has all that was in the journal when it began.
  bool has_joined() const { return has_joined_; }

  /// Why it has to be replaced by a new one, if it has.
  const std::optional<std::string>& loss() const { return loss_; }

  const SessionTable& table() const { return context_.table; }
  void update_stats();

 private:
  void on(Numbered& record, const Place& place);
  void on(Dealt& record, const Place& place);
  void on(SnapshotPart&, const Place&) {}
  Connection* find(const std::string& client_id) const;
  bool is_serving() const;
  void request_run();
  void send_heartbeat();
  void take_snapshot();
  void prune_groups();

  Settings settings_;
  Authenticator& users_;
  Checkpoint state_;
  Context context_;
  WillSender wills_;
  Connection::Hooks hooks_;
  // In the order of their arrival, and not of their addresses, so that a simulated run replays.
  std::list<std::shared_ptr<Connection>> connections_;
  std::unordered_map<Connection*, decltype(connections_)::iterator> places_;
  std::unordered_map<std::string, Connection*> sessions_;  // The latest of each client id here.
  std::vector<Connection*> awake_;
  bool is_run_requested_ = false;

  bool has_joined_ = false;
  std::optional<std::string> loss_;
  bool must_send_again_ = false;
  bool is_heartbeat_out_ = false;
  Instant heartbeat_at_;  // When the last was sent or came back.
  std::size_t known_shares_ = 0;
  Instant prune_until_{};
  Instant next_prune_{};
};

}  // namespace tanist::mqtt
