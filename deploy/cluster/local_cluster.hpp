#pragma once

#include <array>

#include <tanist/client.hpp>

#include "deploy/cluster/plan.hpp"

namespace tanist::deploy {

/// One process of a local cluster.
struct Member {
  enum class Kind { broker, zookeeper, gateway };
  Kind kind;
  int id;

  std::string name() const {
    constexpr std::array words{"broker", "zookeeper", "gateway"};
    return fmt::format("{}-{}", words.at(static_cast<std::size_t>(kind)), id);
  }
};

inline Member broker(int id) { return {Member::Kind::broker, id}; }
inline Member gateway(int id) { return {Member::Kind::gateway, id}; }

using Members = std::vector<Member>;

/// Real ZooKeeper and real brokers on this machine, for `tanist-cluster` and for the tests. All its
/// state is in its folder, so any number of processes can work on one cluster. A process whose file
/// has been removed is found by its arguments.
class LocalCluster {
 public:
  struct Options {
    bool detached = false;              // What is started outlives this process.
    std::function<bool()> cancelled{};  // Polled during waits.

    /// The program for each broker, by its id. The default is the `tanistd` beside this program.
    std::function<fs::path(int)> tanistd{};
  };

  LocalCluster(const fs::path& dir, Plan plan, Options options);

  const fs::path& dir() const { return dir_; }
  const Plan& plan() const { return plan_; }
  Members brokers() const;
  Members zookeepers() const;
  Members gateways() const;
  Members everyone() const;

  fs::path folder(Member member) const { return dir_ / member.name(); }
  fs::path log_file(Member member) const { return dir_ / (member.name() + ".log"); }

  /// Of a secure cluster. `client.key` may do everything, until `permissions.json` says otherwise.
  fs::path keys() const { return dir_ / "keys"; }
  std::string client_key_file() const { return plan_.secure ? keys() / "client.key" : ""; }

  /// With the client's key, unless `options` names another.
  Client connect(ClientOptions options = {}) const;

  /// Nothing if it has not been started since the last `down`.
  std::optional<Process> process(Member member) const;
  bool is_running(Member member) const;
  bool is_any_running() const;

  /// Starts whatever is not running, and waits until it is ready. On failure it stops those again.
  Result<> up();
  Result<> down();

  /// Waits until there is a leader and every broker can vote or is a learner that has caught up.
  Result<> await_ready() const;
  Result<int> leader() const;

  /// Waits until each listens. Those that are running are left alone.
  Result<> start(const Members& members);
  Result<> stop(const Members& members);
  Result<> kill(const Members& members) const;
  Result<> pause(const Members& members) const;
  Result<> resume(const Members& members) const;

  /// Starts a broker with the next unused id, and returns that once the broker has been added and
  /// has caught up. On failure it takes the broker away again.
  Result<int> add(bool learner);

  /// The first step of `add`: puts the next unused id in the plan, for `start` to launch with
  /// `--join`. `status` names the members, some of which may have been started by hand.
  Result<ClusterStatus> own_status(Client& client) const;
  Result<int> plan_broker(const ClusterStatus& status);

  /// Removes the broker from the cluster, and stops it. Its folder and its log stay.
  Result<> remove(int id);

 private:
  /// Those that run from this folder, whatever the plan says.
  Members running_brokers() const;

  /// Whether it has ended because it was removed from the cluster.
  bool has_left(Member member) const;

  /// Changes the file as it is now, under a lock, since another command may be changing it too.
  Result<> change_plan(const std::function<Result<>(Plan&)>& change);
  Result<> join(Client& client, int id, bool learner);
  Result<> undo_add(Client& client, int id, bool is_spent);
  Result<> retire(int id);
  Result<> retire_removed();

  fs::path pid_file(Member member) const { return dir_ / (member.name() + ".pid"); }
  std::vector<std::string> identifying_arguments(Member member) const;
  std::vector<int> ports(Member member) const;
  std::string cluster_key_file() const { return plan_.secure ? keys() / "cluster.key" : ""; }
  Result<> make_keys() const;
  Result<> check_startable(const Members& members) const;
  std::vector<std::string> broker_command(Member member) const;
  std::vector<std::string> gateway_command(Member member) const;
  std::string gateway_label(Member member) const;

  /// Waits until each serves.
  Result<> start_gateways(const Members& members);
  Result<> launch(Member member);
  Result<> for_running(const Members& members,
                       const std::function<Result<>(Process&)>& action) const;

  /// Fails at once if one of `needed` has ended.
  Result<> await(const Members& needed, const std::string& what,
                 const std::function<bool()>& condition) const;

  fs::path dir_;
  Plan plan_;
  Options options_;
};

}  // namespace tanist::deploy
