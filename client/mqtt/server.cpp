#include "client/mqtt/server.hpp"

#include <sys/epoll.h>

#include "client/bridge/warning_log.hpp"
#include "client/mqtt/access/file_watch.hpp"
#include "client/mqtt/access/user_directory.hpp"
#include "client/mqtt/exporter.hpp"
#include "client/mqtt/net/listener.hpp"
#include "coordination/base/command_line.hpp"

namespace tanist::mqtt {
namespace {

/// For the cluster, HTTP and files. No client may take them, since ZeroMQ aborts without.
constexpr std::size_t own_descriptors = 150;

/// Beyond `max_connections`, for those that are being refused, are closing, or have yet to speak.
constexpr std::size_t fewest_spare_sockets = 50;
constexpr std::size_t most_spare_sockets = 4096;

constexpr Duration longest_goodbye = 1s;

/// What the limit of open files leaves for clients.
struct Capacity {
  std::size_t connections;
  std::size_t sockets;
  std::string shortfall;  // Empty if there is room for as many as are wanted.
};

Result<Capacity> capacity_for(std::size_t wanted) {
  const std::size_t limit = descriptor_limit();
  constexpr std::size_t spare = own_descriptors + fewest_spare_sockets;
  if (limit <= spare) {
    return fail(Errc::io, "a gateway needs over {} open files, and the limit, ulimit -n, is {}",
                spare, limit);
  }
  Capacity capacity{std::min(wanted, limit - spare),
                    std::min(wanted + most_spare_sockets, limit - own_descriptors)};
  if (capacity.connections == wanted) return capacity;
  capacity.shortfall = fmt::format(
      "the limit of {} open files leaves room for {} connections, and --max-connections is {}; "
      "raise it with ulimit -n or LimitNOFILE=",
      limit, capacity.connections, wanted);
  return capacity;
}

Result<> resolve(const ServerSettings& settings, std::string_view flag, Address& address) {
  const auto found = look_up(address.host, Families::ipv4_first);
  TRY(within(flag, found));
  const Address given = std::exchange(address, {found->front(), address.port});
  if (flag == "--http" && settings.http_token) return {};
  if (address.is_loopback() || settings.insecure || !settings.users_file.empty()) return {};
  return fail(Errc::invalid,
              "{} {} is beyond loopback, and open to anyone who reaches it: give {}, or "
              "--insecure on a network that you trust",
              flag, given.text(), flag == "--http" ? "--http-token-file" : "--users");
}

class Server final : net::Poller::Watcher {
 public:
  Server(ServerSettings settings, Capacity capacity, const StopSignal& stop)
      : settings_(std::move(settings)), capacity_(std::move(capacity)), stop_(stop) {}

  Result<> open() {
    if (!settings_.users_file.empty()) TRY(watch_users());
    if (!settings_.certificate_file.empty()) TRY(watch_tls());
    TRY(within("--listen", listen(settings_.listen, std::nullopt)));
    if (settings_.websocket)
      TRY(within("--websocket", listen(*settings_.websocket, settings_.origins)));
    return settings_.http ? exporter_.listen(*settings_.http) : Result<>();
  }

  void run(const std::function<void()>& on_ready) {
    const auto on_serving = [this, on_ready] {
      start_listeners();
      announce();
      on_ready();
    };
    const auto on_failed = [this](const Exception& error) {
      failure_ = error;
      loop_.post([this] { shut_down(); });
    };
    loop_.post([&] {
      service_.emplace(loop_, settings_.service, users_,
                       Service::Handlers{on_serving, on_failed, warn_});
    });
    // Early clients wait for the start, but not for a cluster that is down.
    phase_timer_.after(settings_.service.limits.connect_timeout, [this] { start_listeners(); });
    poller_.watch(stop_.descriptor(), *this, EPOLLIN);
    tick();
    loop_.run();
    if (failure_) throw Exception(*failure_);
  }

 private:
  Result<> watch_users() {
    const std::string label = "the users in " + printable(settings_.users_file);
    users_watch_.emplace(
        loop_, std::vector<WatchedFile>{{label, settings_.users_file, Privacy::guarded}},
        [label](const auto& texts) { return within(label, parse_users(texts.front())); });
    const Result<Accounts> first = users_watch_->open([this](const Result<Accounts>& accounts) {
      if (!note_reload(users_reloads_, accounts)) return;
      users_.adopt(*accounts);
      notice(fmt::format("the users file has changed; {} user(s) are in force", users_.size()));
      if (service_) service_->on_users_changed();
    });
    TRY(first);
    users_.adopt(*first);
    return {};
  }

  Result<> watch_tls() {
    std::vector<WatchedFile> files;
    const auto add = [&](const std::string& flag, const std::string& path, Privacy privacy) {
      if (!path.empty()) files.push_back({flag + " " + printable(path), path, privacy});
    };
    add("--tls-cert", settings_.certificate_file, Privacy::guarded);
    add("--tls-key", settings_.key_file, Privacy::owner_only);
    add("--tls-ca", settings_.authorities_file, Privacy::guarded);
    tls_watch_.emplace(loop_, files, [](const std::vector<std::string>& texts) {
      return net::TlsContext::make(
          {texts.at(0), texts.at(1), texts.size() > 2 ? std::optional(texts[2]) : std::nullopt});
    });
    const Result<net::TlsContext> first =
        tls_watch_->open([this](const Result<net::TlsContext>& context) {
          if (!note_reload(tls_reloads_, context)) return;
          adopt(*context);
          notice("the files for TLS have changed, and are in force for new connections");
        });
    TRY(first);
    adopt(*first);
    return {};
  }

  /// It is served all the same, since it may be this machine's clock that is wrong.
  void adopt(const net::TlsContext& context) {
    tls_ = context;
    if (context.is_out_of_date())
      notice("--tls-cert has expired or is not valid yet, so clients will refuse it");
  }

  static bool note_reload(Reloads& reloads, const auto& outcome) {
    reloads.is_broken = !outcome;
    if (outcome) return true;
    ++reloads.errors;
    notice(outcome.error().message + "; the earlier version stays in force");
    return false;
  }

  Result<> listen(const Address& address, std::optional<net::Origins> websocket) {
    const auto on_stream = [this](std::unique_ptr<Stream> stream) {
      if (service_) service_->accept(std::move(stream));
    };
    return listeners_
        .emplace_back(
            loop_, poller_, sockets_,
            net::Listener::Settings{tls_, std::move(websocket),
                                    settings_.service.limits.connect_timeout, capacity_.sockets},
            net::Listener::Handlers{on_stream, warn_})
        .bind(address);
  }

  void start_listeners() {
    for (net::Listener& listener : listeners_) listener.start();
  }

  void announce() const {
    const char* const secure = tls_ ? "s" : "";
    const auto& websocket = settings_.websocket;
    notice(fmt::format("serving mqtt{}://{}{}", secure, settings_.listen.text(),
                       websocket ? fmt::format(" and ws{}://{}", secure, websocket->text()) : ""));
    const bool is_local =
        settings_.listen.is_loopback() && (!websocket || websocket->is_loopback());
    if (users_watch_ && !tls_ && !is_local)
      notice("without --tls-cert, passwords cross the network unencrypted");
    if (!capacity_.shortfall.empty()) notice(capacity_.shortfall);
  }

  void tick() {
    warnings_.tick();
    tick_timer_.after(1s, [this] { tick(); });
  }

  /// Of the stop signal.
  void on_ready(std::uint32_t /*events*/) override { shut_down(); }

  void shut_down() {
    poller_.watch(stop_.descriptor(), *this, 0);
    for (net::Listener& listener : listeners_) listener.close();
    service_.reset();
    stop_once_closed(steady_now() + longest_goodbye);
  }

  void stop_once_closed(Instant deadline) {
    if (sockets_.size() == 0 || steady_now() >= deadline) return loop_.stop();
    phase_timer_.after(10ms, [this, deadline] { stop_once_closed(deadline); });
  }

  Report report() const {
    const Limits& limits = settings_.service.limits;
    Report report{.stats = service_ ? service_->stats() : Stats{},
                  .max_connections = limits.max_connections,
                  .max_sessions = limits.max_sessions,
                  .max_retained_bytes = limits.max_retained_bytes,
                  .forbidden_logins = users_.forbidden_logins(),
                  .busy_logins = users_.busy_logins(),
                  .users = users_reloads_,
                  .tls = tls_reloads_};
    for (const net::Listener& listener : listeners_) {
      report.failed_tls_handshakes += listener.failed_tls_handshakes();
      report.failed_websocket_handshakes += listener.failed_websocket_handshakes();
    }
    return report;
  }

  const ServerSettings settings_;
  const Capacity capacity_;
  const StopSignal& stop_;
  bridge::WarningLog warnings_;
  const std::function<void(const std::string&)> warn_ =
      std::bind_front(&bridge::WarningLog::warn, &warnings_);
  std::optional<Exception> failure_;

  transport::Loop loop_{transport::Loop::NoSockets{}};
  transport::Timer phase_timer_{loop_};  // For the start, and then for the end.
  transport::Timer tick_timer_{loop_};
  net::Poller poller_{loop_};
  net::Sockets sockets_{loop_, poller_};

  UserDirectory users_{loop_};
  std::optional<FileWatch<Accounts>> users_watch_;
  Reloads users_reloads_;
  std::optional<net::TlsContext> tls_;
  std::optional<FileWatch<net::TlsContext>> tls_watch_;
  Reloads tls_reloads_;

  std::list<net::Listener> listeners_;
  std::optional<Service> service_;
  Exporter exporter_{loop_, settings_.http_token, [this] { return report(); }};
};

}  // namespace

Result<> serve(ServerSettings settings, const StopSignal& stop,
               const std::function<void()>& on_ready) {
  TRY(resolve(settings, "--listen", settings.listen));
  if (settings.websocket) TRY(resolve(settings, "--websocket", *settings.websocket));
  if (settings.http) TRY(resolve(settings, "--http", *settings.http));
  raise_descriptor_limit();
  const Result<Capacity> capacity = capacity_for(settings.service.limits.max_connections);
  TRY(capacity);
  settings.service.limits.max_connections = capacity->connections;
  Server server(std::move(settings), *capacity, stop);
  TRY(server.open());
  server.run(on_ready);
  return {};
}

}  // namespace tanist::mqtt
