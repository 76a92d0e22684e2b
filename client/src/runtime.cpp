#include "client/src/runtime.hpp"

#include "coordination/base/random.hpp"

namespace tanist::client {

Exception to_exception(const Error& error) {
  switch (error.code) {
    case Errc::invalid:
      return {Exception::Kind::invalid, error.message};
    case Errc::unreachable:
      return {Exception::Kind::unreachable, error.message};
    case Errc::closed:
      return {Exception::Kind::closed, error.message};
    default:
      return {Exception::Kind::rejected, error.message};
  }
}

Error closed_error() { return {Errc::closed, "the client is closed"}; }

Duration bounded(std::chrono::milliseconds duration) {
  return std::clamp<std::chrono::milliseconds>(duration, 0ms, std::chrono::years(100));
}

Runtime::Runtime(zk::Location zookeeper, ClientOptions options)
    : zookeeper_(std::move(zookeeper)),
      timeout_(bounded(options.timeout)),
      on_connection_(std::move(options.on_connection)),
      dispatcher_(std::move(options.on_error)),
      core_(SessionId{fresh_random()}),
      ticker_(loop_) {}

void Runtime::start() {
  watch_.emplace(zookeeper_, [this](const Result<zk::LeaderRecord>& leader) {
    loop_.post([this, leader] {
      drive([&] {
        if (!leader) return core_.fail_all(leader.error());
        core_.on_leader({leader->cluster, leader->epoch, leader->endpoint});
      });
    });
  });
  thread_ = std::thread([this] {
    tick();
    loop_.run();
  });
}

template <class Action>
void Runtime::drive(Action action) {
  Lock lock(mutex_);
  core_.set_time(steady_now());
  action();
  Effects effects = core_.flush();
  route(effects);
  const Duration interval = core_.tick_interval();
  lock.unlock();

  transmit(effects);
  if (std::exchange(tick_interval_, interval) != interval)
    ticker_.after(interval, [this] { tick(); });
}

void Runtime::tick() {
  tick_interval_ = {};  // So that `drive` sets the timer again.
  drive([this] { core_.tick(); });
}

void Runtime::route(Effects& effects) {
  for (const ConnectionChanged& change : effects.connection_changes) {
    if (!on_connection_ || closing_) break;
    const ConnectionChange news{change.connected, raw(change.epoch), raw(change.leader),
                                change.endpoint};
    dispatcher_.post_news(HandleId{}, [self = shared_from_this(), news] {
      self->dispatcher_.call(self->on_connection_, news);
    });
  }
  for (Event& event : effects.events) {
    const auto handle = handles_.find(event.handle);
    const bool ended = std::holds_alternative<Ended>(event.what);
    handle->second->on(std::move(event.what));
    if (!ended) continue;
    // What the application's callbacks captured must not be destroyed here, under our lock.
    dispatcher_.post(HandleId{}, [last = std::move(handle->second)] {});
    handles_.erase(handle);
    changed_.notify_all();
  }
}

void Runtime::transmit(const Effects& effects) {
  if (effects.redial) dialer_.reset();
  if (effects.redial && !effects.redial->empty()) {
    const auto on_frame = [this](const wire::Frame& frame) {
      const Result<wire::Reply> reply = wire::decode_reply(frame);
      drive([&] { reply ? core_.on_reply(*reply) : core_.on_closed(reply.error().message); });
    };
    const auto on_closed = [this](const std::string& reason) {
      drive([&] { core_.on_closed(reason); });
    };
    dialer_.emplace(loop_, *effects.redial, transport::Dialer::Handlers{on_frame, on_closed});
  }
  if (!dialer_ || effects.send.empty()) return;
  for (const wire::Request& request : effects.send) dialer_->send(wire::encode(request));
  dialer_->flush();
}

void Runtime::flush_soon() {
  if (will_flush_ || !core_.needs_flush()) return;
  will_flush_ = true;
  loop_.post([this] { drive([this] { will_flush_ = false; }); });
}

void Runtime::throw_if_closed() const {
  if (closing_) throw to_exception(closed_error());
}

void Runtime::attach(HandleId id, std::shared_ptr<Handle> handle) {
  handles_.emplace(id, std::move(handle));
  flush_soon();
}

Exception Runtime::timed_out() const {
  const auto because = [&](const std::string& cause) {
    return Exception(Exception::Kind::unreachable,
                     fmt::format("{} (waited {})", cause, format_duration(timeout_)));
  };
  const Finder& finder = core_.finder();
  if (finder.is_connected()) return because("the leader has not answered");
  if (!finder.trouble().empty())
    return because("cannot reach a leader, which needs a majority of the brokers; last tried " +
                   finder.trouble());
  if (closing_ || !watch_->is_connected())
    return because("cannot reach ZooKeeper at " + zookeeper_.text());
  return because(fmt::format("ZooKeeper at {} knows of no Tanist leader", zookeeper_.text()));
}

void Runtime::close() {
  Lock lock(mutex_);
  if (std::exchange(closing_, true)) {
    // The first caller is waiting for the dispatcher, so that thread must not wait for it.
    if (!dispatcher_.is_this_thread()) changed_.wait(lock, [this] { return closed_; });
    return;
  }
  const auto handles = handles_;
  for (const auto& [id, handle] : handles) handle->begin_close();
  for (const auto& [id, handle] : handles) handle->await_receipts(lock);
  const Instant release_by = deadline();
  for (const auto& [id, handle] : handles) handle->await_release(lock, release_by);
  core_.fail_all(closed_error());
  flush_soon();
  changed_.wait(lock, [this] { return handles_.empty(); });
  lock.unlock();

  loop_.stop();
  thread_.join();
  dialer_.reset();
  watch_.reset();
  dispatcher_.stop();

  lock.lock();
  closed_ = true;
  changed_.notify_all();
  lock.unlock();  // Before `handles` goes.
}

}  // namespace tanist::client
