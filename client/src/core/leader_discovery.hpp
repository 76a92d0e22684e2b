#pragma once

#include "client/src/core/events.hpp"
#include "client/src/core/reader_placement.hpp"

namespace tanist::client {

/// What the `leader` znode says.
struct LeaderHint {
  ClusterId cluster;
  Epoch epoch;
  std::string endpoint;
  ClusterId origin{};  // If the cluster was restored: the first that had its history.
};

/// Keeps the client connected to the leader. It dials the broker that ZooKeeper names. If that
/// fails, it probes in turn the brokers that it has heard of, and follows their redirects.
///
/// A client that only reads can go one step further, to the broker on which the leader places it.
class LeaderDiscovery {
 public:
  /// The wait for an answer doubles each time it runs out. Otherwise many clients that gave up
  /// in the middle of their handshakes, and began again, could keep the brokers busy for ever.
  static constexpr Duration min_dial_timeout = 2s;
  static constexpr Duration max_dial_timeout = 8s;

  /// `read_from` is the broker that it wants to read from, or 0 for any.
  LeaderDiscovery(SessionId session, wire::Identity identity, std::optional<BrokerId> read_from,
                  const Instant& now, Effects& out)
      : session_(session),
        identity_(std::move(identity)),
        now_(now),
        out_(out),
        placement_(read_from) {}

  bool is_connected() const { return phase_ == Phase::connected; }
  bool is_about_to_dial(Duration within) const {
    return phase_ == Phase::backing_off && deadline_ <= now_ + within;
  }
  bool is_dialing_leader() const {
    return phase_ == Phase::dialing && current_.endpoint == leader_;
  }

  /// Both are of the connection. Until it is made, only level 1 is safe to speak.
  BrokerId leader() const { return current_.leader; }
  Level level() const { return is_connected() ? level_ : Level::one; }

  ClusterId cluster() const { return cluster_; }
  const std::vector<std::string>& endpoints() const { return endpoints_; }

  /// The endpoints of the other voters, if they take a `WarmHello`.
  const std::vector<std::string>& successors() const { return successors_; }

  /// With a warm connection, the next leader says so itself, and there is no hurry to look for it.
  void set_warm(bool is_warm) { is_warm_ = is_warm; }

  /// Why the client is not connected. Empty until ZooKeeper has named a broker.
  const std::string& last_error() const { return last_error_; }

  /// Fails if ZooKeeper now describes a cluster with another history, where our offsets would mean
  /// nothing.
  Result<> on(const LeaderHint& hint);
  void on_elected(Epoch epoch, const std::string& endpoint);
  void on(const wire::Welcome& welcome);
  void on(const wire::Placement& placement);
  void on(const wire::Redirect& redirect);
  void on_closed(const std::string& reason);
  /// Backs off for longer, since each try costs the leader a handshake.
  void on_key_refused(const std::string& reason);
  void tick();

 private:
  enum class Phase { backing_off, dialing, placing, connected };

  /// This is well inside the default lease, which may be running while we probe a frozen follower.
  static constexpr Duration min_probe_timeout = 500ms;

  void follow(Epoch epoch, const std::string& endpoint, bool is_new_cluster);
  void on_served();
  void on_dial_timeout();
  const std::string& next_probe();
  void dial(const std::string& endpoint, std::optional<BrokerId> follower = {});
  void back_off(const std::string& why);
  void disconnect();
  void remember(const std::vector<std::string>& endpoints);

  SessionId session_;
  wire::Identity identity_;
  const Instant& now_;
  Effects& out_;
  std::optional<ReaderPlacement> placement_;
  std::optional<BrokerId> follower_;  // That it is dialing or reading from.
  ClusterId cluster_{};
  ClusterId origin_{};
  Level level_ = Level::one;
  Epoch highest_epoch_{};
  std::string leader_;                  // The last one known.
  std::vector<std::string> endpoints_;  // The few most recently heard of.
  std::size_t next_endpoint_ = 0;
  std::vector<std::string> successors_;
  bool is_warm_ = false;

  Phase phase_ = Phase::backing_off;
  Instant deadline_{};
  Duration dial_timeout_ = min_dial_timeout;
  Duration probe_timeout_ = min_probe_timeout;
  ConnectionChanged current_{};
  std::uint64_t attempt_ = 0;
  int failures_ = 0;
  std::string last_error_;
};

}  // namespace tanist::client
