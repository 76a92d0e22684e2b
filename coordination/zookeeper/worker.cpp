#include "coordination/zookeeper/worker.hpp"

#include <algorithm>
#include <utility>

#include "coordination/base/random.hpp"

namespace tanist::zk {
namespace {

constexpr Duration retry_interval = 100ms;

/// A server that came back empty turns away, for ever, a client that has seen later writes.
constexpr Duration longest_reconnect = session_timeout;

/// In a random order, which spreads the clients over the servers.
Location with_servers(Location location, std::vector<Address> servers) {
  std::ranges::shuffle(servers, std::mt19937_64(fresh_random()));
  location.servers.clear();
  for (const Address& server : servers)
    location.servers += fmt::format("{}{}:{}", location.servers.empty() ? "" : ",", server.host,
                                    server.port);  // The C client knows no brackets.
  return location;
}

}  // namespace

Worker::Worker(Location location, Step step)
    : location_(std::move(location)),
      step_(std::move(step)),
      ensemble_(location_, [this] { wake(); }),
      thread_([this] { run(); }) {}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  signalled_.notify_one();
  thread_.join();
}

void Worker::signal(bool changed) {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_ = changed_ || changed;
  signalled_.notify_one();
}

void Worker::hurry() {
  const std::lock_guard lock(mutex_);
  is_hurried_ = true;
  signalled_.notify_one();
}

std::string Worker::trouble() const {
  std::unique_lock lock(mutex_);
  std::string local = local_trouble_;
  lock.unlock();  // The resolver takes our lock under its own.
  return local.empty() ? ensemble_.trouble() : local;
}

void Worker::diagnose(const Session& session) {
  ensemble_.poll(connected_);
  // The library does not say so when it has no descriptor for its socket.
  const Result<> free = connected_ ? Result<>() : check_free_descriptors(1);
  const std::lock_guard lock(mutex_);
  local_trouble_ = free ? session.failure() : free.error().message;
}

void Worker::run() {
  ensemble_.poll(false);
  for (bool running = true; running;) {
    const std::vector<Address> servers = ensemble_.addresses();
    Session session(with_servers(location_, servers), [this] { signal(true); });
    running = serve(session, servers);
  }
}

bool Worker::serve(Session& session, const std::vector<Address>& servers) {
  Instant connected_at = steady_now();
  for (bool failed = true;;) {
    std::unique_lock lock(mutex_);
    const auto is_due = [this] { return woken_ || stopping_; };
    if (failed || !connected_) {
      signalled_.wait_for(lock, retry_interval, is_due);
    } else {
      signalled_.wait(lock, is_due);
      if (const Duration delay = delay_; delay > Duration::zero()) {
        is_hurried_ = false;
        signalled_.wait_for(lock, Random(fresh_random()).between(delay, 2 * delay),
                            [this] { return is_hurried_ || stopping_; });
      }
    }
    if (stopping_) return false;
    woken_ = false;
    const bool changed = std::exchange(changed_, false) || failed;
    lock.unlock();

    if (connected_.exchange(session.is_connected())) connected_at = steady_now();
    diagnose(session);
    failed = !step_(session, changed);
    const bool is_hopeless =
        !connected_ && !session.is_connected() &&
        (steady_now() - connected_at > longest_reconnect || ensemble_.addresses() != servers);
    if (session.is_dead() || is_hopeless) {
      connected_ = false;
      return true;
    }
  }
}

}  // namespace tanist::zk
