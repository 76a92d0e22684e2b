#pragma once

#include <tanist/client.hpp>

#include "deploy/cluster/plan.hpp"

namespace tanist::deploy {

/// One process of a local cluster.
struct Member {
  enum class Kind { broker, zookeeper };
  Kind kind;
  int id;

  std::string name() const {
    return fmt::format("{}-{}", kind == Kind::broker ? "broker" : "zookeeper", id);
  }
};

inline Member broker(int id) { return {Member::Kind::broker, id}; }

using Members = std::vector<Member>;

/// Real ZooKeeper and real brokers on this machine, for `tanist-cluster` and for the tests. All its
/// state is in its folder, so any number of processes can work on one cluster. A process whose file
/// has been removed is found by its arguments.
class LocalCluster {
 public:
  struct Options {
    bool detached = false;              // What is started outlives this process.
    std::function<bool()> cancelled{};  // Polled during waits.
  };

  LocalCluster(const fs::path& dir, Plan plan, Options options);

  const fs::path& dir() const { return dir_; }
  const Plan& plan() const { return plan_; }
  Members brokers() const { return members(Member::Kind::broker, plan_.brokers); }
  Members zookeepers() const { return members(Member::Kind::zookeeper, plan_.zookeepers); }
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

  /// Waits until there is a leader and every broker can vote.
  Result<> await_ready() const;
  Result<int> leader() const;

  /// Waits until each listens. Those that are running are left alone.
  Result<> start(const Members& members);
  Result<> kill(const Members& members) const;
  Result<> pause(const Members& members) const;
  Result<> resume(const Members& members) const;

 private:
  static Members members(Member::Kind kind, int count);
  fs::path pid_file(Member member) const { return dir_ / (member.name() + ".pid"); }
  std::vector<std::string> identifying_arguments(Member member) const;
  std::vector<int> ports(Member member) const;
  std::string cluster_key_file() const { return plan_.secure ? keys() / "cluster.key" : ""; }
  Result<> make_keys() const;
  Result<> check_startable(const Members& members) const;
  Result<> launch(Member member);
  Result<> stop(const Members& members);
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
