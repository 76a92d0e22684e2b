#include "client/src/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/key_file.hpp"
#include "coordination/base/names.hpp"

namespace tanist::client {
namespace {

constexpr std::size_t max_own_connections = 2000;

wire::Identity identify(std::string name) {
  std::array<char, 65> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  const std::string host = check_name("host", buffer.data()) ? buffer.data() : "unknown";
  if (name.empty()) name = fmt::format("{}-{}", host, ::getpid());
  value_of(check_name("client", name));
  return {std::move(name), host, static_cast<std::uint32_t>(::getpid())};
}

std::string default_key_file() {
  const char* path = ::secure_getenv("TANIST_KEY_FILE");
  return path != nullptr ? path : "";
}

}  // namespace

Runtime::Runtime(zk::Location zookeeper, ClientOptions options)
    : zookeeper_(std::move(zookeeper)),
      identity_(identify(std::move(options.name))),
      credentials_(value_of(load_credentials(options.key_file.value_or(default_key_file())))),
      timeout_(bounded(options.timeout)),
      keeps_warm_(options.warm_connections),
      on_connection_(std::move(options.on_connection)),
      dispatcher_(std::move(options.on_error)),
      main_(std::make_shared<Connection>(*this)),
      connections_{main_} {}

void Runtime::start() {
  watch_.emplace(zookeeper_, [this](const Result<zk::LeaderRecord>& leader) {
    loop_.post([this, leader] { on_leader(leader); });
  });
  thread_ = std::thread([this] {
    main_->start();
    if (keeps_warm_) {
      main_->keep_warm([this](Epoch epoch, const std::string& endpoint) {
        for (const auto& connection : copy_connections()) connection->on_elected(epoch, endpoint);
      });
    }
    loop_.run();
  });
}

void Runtime::on_leader(const Result<zk::LeaderRecord>& leader) {
  leader_ =
      leader
          ? Result<LeaderHint>({leader->cluster, leader->epoch, leader->endpoint, leader->origin})
          : leader.error();
  if (leader) cluster_key_ = leader->key;
  for (const auto& connection : copy_connections()) connection->on_leader(*leader_);
}

std::set<std::shared_ptr<Connection>> Runtime::copy_connections() {
  const Lock guard = lock();
  return connections_;
}

std::string Runtime::explain(transport::HandshakeFailure handshake_failure) const {
  if (!credentials_) {
    return cluster_key_.empty()
               ? ""
               : "this cluster needs a key: name the client's key file (--key-file, or key_file)";
  }
  if (handshake_failure == transport::HandshakeFailure::unknown_key) {
    return fmt::format("the key {} is not in the cluster's permissions",
                       credentials_->key.public_key().text());
  }
  if (cluster_key_.empty())
    return "this client has a key file, but the cluster has no keys, and would not encrypt";
  const Result<PublicKey> served = PublicKey::parse(cluster_key_);
  if (served && credentials_->trusted->contains(*served)) return "";
  return "this client's key file was made for another cluster, or for another key of this one";
}

std::unique_ptr<Dispatcher> Runtime::new_dispatcher() {
  return std::make_unique<Dispatcher>(
      [this](const Exception& error) { dispatcher_.post_error(error); });
}

std::shared_ptr<Connection> Runtime::new_connection(std::optional<BrokerId> read_from) {
  if (connections_.size() > max_own_connections) {
    throw to_exception(
        fail(Errc::refused,
             "this client has its limit of {} subscriptions with a connection of their own",
             max_own_connections));
  }
  if (const Result<> free =
          check_free_descriptors(transport::Socket::descriptors_per_dealer * (undialed_ + 1));
      !free) {
    throw to_exception(fail(Errc::busy, "cannot open a connection for the subscription: {}",
                            free.error().message));
  }
  auto connection = *connections_.insert(std::make_shared<Connection>(*this, read_from)).first;
  ++undialed_;
  loop_.post([this, connection] {
    connection->start();
    if (leader_) connection->on_leader(*leader_);
    --undialed_;
  });
  return connection;
}

void Runtime::on_idle(Connection& connection) {
  changed_.notify_all();
  if (&connection == main_.get()) return;
  loop_.post([this, idle = connection.shared_from_this()] {
    idle->stop();
    const Lock guard = lock();
    connections_.erase(idle);
  });
}

void Runtime::on_connection(const Connection& connection, const ConnectionChanged& change) {
  if (!on_connection_ || closing_ || &connection != main_.get()) return;
  const ConnectionChange event{change.connected, raw(change.epoch), raw(change.leader),
                               change.endpoint};
  dispatcher_.post_notification(HandleId{}, shared_from_this(), on_connection_, event);
}

void Runtime::throw_if_closed() const {
  if (closing_) throw to_exception(closed_error());
}

Exception Runtime::timed_out(Connection& connection, Duration waited) const {
  const auto because = [&](const std::string& cause) {
    return Exception(Exception::Kind::unreachable,
                     fmt::format("{} (waited {})", cause, format_duration(waited)));
  };
  const LeaderDiscovery& discovery = connection.core().discovery();
  if (discovery.is_connected()) return because("the leader has not answered");
  if (!connection.dial_error().empty())
    return because("cannot reach the leader at " + connection.dial_error());
  if (!discovery.last_error().empty())
    return because(
        "cannot reach a leader, which needs a majority of the brokers that can vote; last tried " +
        discovery.last_error());
  if (closing_ || !watch_->is_connected()) {
    const std::string trouble = closing_ ? "" : watch_->trouble();
    return because(fmt::format("cannot reach ZooKeeper at {}{}", zookeeper_.text(),
                               trouble.empty() ? "" : ": " + trouble));
  }
  return because(fmt::format("ZooKeeper at {} knows of no Tanist leader", zookeeper_.text()));
}

void Runtime::give_up_at(Instant deadline) {
  Lock lock(mutex_);
  if (changed_.wait_until(lock, deadline, [this] { return main_->handles().empty(); })) return;
  main_->core().fail_all(closed_error());
  main_->flush_soon();
}

void Runtime::close() {
  Lock lock(mutex_);
  if (std::exchange(closing_, true)) {
    // The first caller is waiting for the callbacks, so those must not wait for it.
    if (!Dispatcher::is_in_callback()) changed_.wait(lock, [this] { return closed_; });
    return;
  }
  const auto connections = connections_;
  std::vector<std::shared_ptr<Handle>> handles;
  for (const auto& connection : connections) {
    for (const auto& [id, handle] : connection->handles()) handles.push_back(handle);
  }
  for (const auto& handle : handles) handle->begin_close();
  for (const auto& handle : handles) handle->finish_work(lock);
  const Instant release_by = deadline();
  for (const auto& handle : handles) handle->await_release(lock, release_by);
  for (const auto& connection : connections) {
    connection->core().fail_all(closed_error());
    connection->flush_soon();
  }
  for (const auto& connection : connections)
    changed_.wait(lock, [&] { return connection->handles().empty(); });
  lock.unlock();

  loop_.stop();
  thread_.join();
  for (const auto& connection : connections) connection->stop();
  watch_.reset();
  dispatcher_.stop();

  lock.lock();
  loop_.close();  // Not left to the destructor, for which every handle has to go first.
  closed_ = true;
  changed_.notify_all();
  lock.unlock();  // Before `handles` goes.
}

}  // namespace tanist::client
