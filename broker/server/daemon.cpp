#include "broker/server/daemon.hpp"

#include <spdlog/spdlog.h>

#include "broker/server/accept_filter.hpp"
#include "broker/server/descriptor_budget.hpp"
#include "broker/server/host_check.hpp"
#include "broker/server/restore.hpp"
#include "broker/server/server.hpp"

namespace tanist::server {
namespace {

constexpr Duration review_interval = 1s;

Error about_folder(const PosixDisk& disk, const Error& error) {
  return fail(Errc::io, "cannot use the data folder {}: {}", disk.folder().string(), error.message);
}

/// The life of the process. A folder that has a cluster serves at once, even with ZooKeeper down;
/// an empty one waits to be given one.
class Daemon {
 public:
  Daemon(const Settings& settings, PosixDisk& disk, Identity& identity, Monitor& monitor,
         std::optional<Permissions>& permissions)
      : settings_(settings),
        monitor_(monitor),
        disk_(disk),
        identity_(identity),
        keyring_(loop_, settings, permissions,
                 [this] { server_ ? server_->on_permissions() : void(); }),
        listener_(loop_, DescriptorBudget(settings, descriptor_limit()).listener,
                  listener_handlers()),
        host_check_(loop_, settings),
        startup_timer_(loop_),
        review_timer_(loop_) {}

  Result<> run() {
    loop_.on_stop_signal([this] {
      monitoring::Exporter::announce_stop();
      spdlog::info("stopping");
      server_ ? server_->shut_down() : stop({});
    });
    loop_.on_reload_signal([this] { keyring_.reload(); });
    TRY(keyring_.open());
    if (identity_.cluster != ClusterId{}) TRY(recover());
    review_descriptors();
    TRY(listener_.listen(settings_.listen_numeric, auth()));
    coordinator_.emplace(
        settings_.zookeeper, settings_.id(),
        zk::BrokerRecord{settings_.advertise.endpoint(), identity_.cluster, identity_.folder,
                         identity_.voters,
                         identity_.cluster != ClusterId{} ? identity_.level : highest_level,
                         identity_.restored ? identity_.restored->backup : BackupId{}},
        coordinator_handlers());
    if (recovered_) serve();
    if (!server_) show_wait("waiting for ZooKeeper at " + settings_.zookeeper.text());
    monitoring::Exporter::announce_start();
    startup_timer_.after(settings_.startup_timeout, [this] { check_started(); });
    review_timer_.after(review_interval, [this] { review(); });
    loop_.run();
    return outcome_;
  }

 private:
  std::optional<transport::ServerAuth> auth() {
    if (!settings_.credentials) return std::nullopt;
    return transport::ServerAuth{
        settings_.credentials->key, [this](const PublicKey& key, const std::string& host) {
          const bool is_known = keyring_.rights_of(key) != nullptr;
          if (!is_known && server_)
            server_->log_dropped_connection(
                fmt::format("the key {} from {} is not in the permissions", key.text(), host));
          return is_known;
        }};
  }

  transport::Listener::Handlers listener_handlers() {
    return {
        .on_heard = [this](ConnectionId c) { server_ ? server_->on_heard(c) : void(); },
        .on_frame =
            [this](ConnectionId c, const wire::Frame& frame) {
              server_ ? server_->on_frame(c, frame) : listener_.hang_up(c, "it is starting");
            },
        .on_closed = [this](ConnectionId c,
                            const Error& why) { server_ ? server_->on_closed(c, why) : void(); }};
  }

  zk::Coordinator::Handlers coordinator_handlers() {
    return {.on_members =
                [this](const zk::Members& members) {
                  loop_.post([this, members] { on_members(members); });
                },
            .on_trouble =
                [this](const Error& error) { loop_.post([this, error] { on_trouble(error); }); }};
  }

  Result<> recover() {
    show_wait("reading its data folder");
    if (disk_.free_bytes() < settings_.min_free_bytes) release_reserve(disk_);
    if (identity_.restored) {
      if (const Result<> founded = finish_founding(disk_, identity_); !founded)
        return about_folder(disk_, founded.error());
      spdlog::info("founding cluster {} from a backup", zk::to_hex(raw(identity_.cluster)));
    }
    auto recovered = storage::recover(disk_, identity_.voters != std::vector{settings_.id()});
    if (!recovered) return about_folder(disk_, recovered.error());
    auto state = topics::State::restore(recovered->checkpoint);
    if (!state) return about_folder(disk_, state.error());
    state_ = std::move(*state);
    recovered_ = std::move(*recovered);
    for (const std::string& warning : recovered_->warnings) spdlog::warn("{}", warning);
    if (recovered_->ballot.recovering &&
        std::ranges::count(identity_.voters, settings_.id()) == 0) {
      spdlog::info("this broker copies the history once 'tanist brokers add {}' has added it",
                   settings_.id());
    } else if (recovered_->ballot.recovering) {
      spdlog::warn(
          "recovering: this broker votes again once a majority of the others has brought "
          "it up to date. If a majority has lost its data for good, stop the broker that still has "
          "it and run 'tanistd declare-survivor' on its folder");
    } else if (recovered_->ballot.lost_tail) {
      spdlog::warn(
          "this broker may have lost entries that it had acked. It votes again once a leader has "
          "brought it up to date; without a leader, every broker must answer it first. If one is "
          "dead for good, start that one with an empty folder");
    }
    return {};
  }

  void serve() {
    server_.emplace(Server::Dependencies{settings_, loop_, disk_, identity_, listener_,
                                         *coordinator_, keyring_, monitor_},
                    *std::exchange(recovered_, std::nullopt), std::move(state_),
                    [this](Result<> outcome) { stop(std::move(outcome)); });
  }

  Result<> join(const zk::ClusterRecord& cluster) {
    TRY(identity_.restored ? begin_founding(disk_, identity_, cluster) : prepare_empty(cluster));
    TRY(recover());
    serve();
    return {};
  }

  Result<> prepare_empty(const zk::ClusterRecord& cluster) {
    const bool founder = std::ranges::count(cluster.founders, identity_.folder) > 0;
    if (!founder && cluster.configuration.is_only_voter(settings_.id())) {
      return fail(Errc::refused,
                  "the data folder {} is empty, but this ZooKeeper holds a cluster whose only "
                  "broker had data; restore the folder, or use another chroot for a new cluster",
                  disk_.folder().string());
    }
    TRY(storage::prepare_folder(disk_, founder));
    identity_.cluster = cluster.id;
    identity_.voters = cluster.configuration.voters;
    identity_.level = cluster.configuration.level;
    return save(disk_, identity_);
  }

  void on_members(const zk::Members& members) {
    reached_zookeeper_ = true;
    if (!members.cluster) {
      log_if_changed(
          server_ ? spdlog::level::warn : spdlog::level::info,
          server_ ? fmt::format("ZooKeeper at {} holds no cluster, so this one is registered anew; "
                                "if it did not lose its data, the address or the chroot is wrong",
                                settings_.zookeeper.text())
                  : describe_wait(members));
      if (!server_) show_wait(last_logged_);
      return;
    }
    if (const Result<> joined = server_ ? Result<>() : join(*members.cluster); !joined) {
      return stop(joined);
    }
    was_member_ = true;
    const std::string& page = monitor_.address();
    log_if_changed(
        spdlog::level::info,
        fmt::format("broker {} of cluster {} is registered in ZooKeeper, at {}{}", settings_.id(),
                    zk::to_hex(raw(identity_.cluster)), settings_.advertise.endpoint(),
                    page.empty() ? "" : "; its live page is at http://" + page));
    server_->on_removed(members.cluster->configuration.removed);
    for (const auto& [id, broker] : members.brokers) server_->on_endpoint(id, broker.endpoint);
  }

  std::string describe_wait(const zk::Members& members) const {
    if (settings_.joins)
      return fmt::format("waiting for a cluster to join, but ZooKeeper at {} holds none",
                         settings_.zookeeper.text());
    std::vector<BrokerId> missing = settings_.voters;
    std::erase_if(missing, [&](BrokerId voter) {
      return members.brokers.contains(voter) &&
             members.brokers.at(voter).voters == settings_.voters;
    });
    if (missing.empty()) return "creating the cluster";
    return fmt::format("a new cluster needs every voter: waiting for {} to start with --voters {}",
                       wire::format_ids(missing), wire::format_ids(settings_.voters));
  }

  void on_trouble(const Error& error) {
    reached_zookeeper_ = reached_zookeeper_ || error.code != Errc::unreachable;
    if (error.code == Errc::closed) return stop(error);
    // A broker that is at work carries on, whatever has happened to ZooKeeper.
    if (was_member_) {
      log_if_changed(spdlog::level::warn,
                     error.code == Errc::unreachable
                         ? "lost ZooKeeper; traffic goes on, but no election can be held"
                         : error.message);
    } else if (error.code == Errc::invalid || error.code == Errc::io) {
      stop(Error{Errc::refused, error.message});
    } else if (error.code == Errc::refused && !server_) {
      show_wait(error.message);
    }
  }

  void show_wait(std::string reason) { monitor_.show_start(identity_.cluster, std::move(reason)); }

  void review() {
    review_descriptors();
    review_zookeeper();
    review_timer_.after(review_interval, [this] { review(); });
  }

  /// The limit can be changed from outside, with `prlimit`.
  void review_descriptors() {
    const std::size_t limit = descriptor_limit();
    const std::size_t peers = server_ ? server_->count_peers() : 0;
    if (std::exchange(budgeted_, {limit, peers}) == std::pair(limit, peers)) return;
    const DescriptorBudget budget(settings_, limit, peers);
    listener_.set_limits(budget.listener);
    refuse_connections_from(limit - budget.reserve);
    if (std::exchange(shortfall_, budget.shortfall) != budget.shortfall && !shortfall_.empty())
      spdlog::warn("{}", budget.shortfall);
  }

  void review_zookeeper() {
    const std::string trouble = coordinator_->trouble();
    if (std::exchange(zookeeper_trouble_, trouble) == trouble || trouble.empty()) return;
    const std::string text = fmt::format("cannot reach {}ZooKeeper at {}: {}",
                                         coordinator_->is_connected() ? "all of " : "",
                                         settings_.zookeeper.text(), trouble);
    spdlog::warn("{}", text);
    if (!server_ && !reached_zookeeper_) show_wait(text);
  }

  void check_started() {
    if (reached_zookeeper_ || (server_ && server_->follows_leader())) return;
    const std::string trouble = coordinator_->trouble();
    stop(fail(Errc::unreachable, "cannot reach ZooKeeper at {} within {}{}",
              settings_.zookeeper.text(), format_duration(settings_.startup_timeout),
              trouble.empty() ? "" : ": " + trouble));
  }

  /// Logs how things stand with ZooKeeper, when that changes.
  void log_if_changed(spdlog::level::level_enum level, const std::string& text) {
    if (std::exchange(last_logged_, text) != text) spdlog::log(level, "{}", text);
  }

  void stop(Result<> outcome) {
    outcome_ = std::move(outcome);
    loop_.stop();
  }

  const Settings& settings_;
  Monitor& monitor_;
  PosixDisk& disk_;
  Identity& identity_;
  std::optional<storage::Recovered> recovered_;
  topics::State state_;
  bool reached_zookeeper_ = false;
  bool was_member_ = false;
  std::string last_logged_;
  std::string zookeeper_trouble_;
  std::pair<std::size_t, std::size_t> budgeted_;  // The limit of descriptors, and the peers.
  std::string shortfall_;
  Result<> outcome_;

  transport::Loop loop_;
  std::optional<zk::Coordinator> coordinator_;  // Slow to close, so it goes after the sockets.
  Keyring keyring_;
  transport::Listener listener_;
  HostCheck host_check_;
  transport::Timer startup_timer_;
  transport::Timer review_timer_;
  std::optional<Server> server_;
};

}  // namespace

Result<> run_broker(const Settings& settings) {
  if (const std::size_t limit = descriptor_limit(); !DescriptorBudget(settings, limit).can_accept) {
    return fail(Errc::io,
                "the limit of {} open files leaves no room for connections; raise it with "
                "ulimit -n or LimitNOFILE=",
                limit);
  }
  std::optional<Monitor> monitor;  // It goes on answering while the folder is reopened.
  std::optional<Permissions> permissions;
  std::optional<Identity> identity;  // Of the last opening, as are the two below.
  std::string damage;
  Instant reopened_at;
  for (;;) {
    auto disk = PosixDisk::open(settings.data_dir);
    TRY(disk);
    if (identity) TRY(restore_if_missing(*disk, *identity));
    auto claimed = claim_folder(*disk, settings.id(), settings.voters);
    if (!claimed) return about_folder(*disk, claimed.error());
    identity = std::move(*claimed);
    if (!monitor) TRY(monitor.emplace(settings).open());
    Result<> outcome = Daemon(settings, *disk, *identity, *monitor, permissions).run();
    // Like a bad flag, a removal is nothing that systemd should start it again for.
    if (!outcome && outcome.error().code == Errc::closed)
      return Error{Errc::invalid, outcome.error().message};
    if (outcome || outcome.error().code != Errc::corrupt) return outcome;
    const bool is_unrepaired =
        outcome.error().message == damage && steady_now() - reopened_at < 1min;
    if (is_unrepaired) return about_folder(*disk, outcome.error());
    damage = outcome.error().message;
    reopened_at = steady_now();
    // Recovery knows what to do with damage in the log, so the broker begins again.
    spdlog::warn("{}; reopening the data folder", outcome.error().message);
  }
}

}  // namespace tanist::server
