#include "client/src/connection.hpp"

#include "client/src/runtime.hpp"
#include "coordination/base/random.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

/// Messages that follow each other more closely than this gain more from sharing a packet.
constexpr Duration least_pause = 200us;

/// While every broker that may be elected would say so itself. A crowd's reads would otherwise all
/// come in the middle of a failover.
constexpr Duration znode_delay = 1s;

}  // namespace

Connection::Connection(Runtime& runtime, std::optional<BrokerId> read_from)
    : runtime_(runtime), core_(SessionId{fresh_random()}, runtime.identity(), read_from) {}

template <class Action>
void Connection::drive(Action action) {
  Dispatcher::HeldWakeUps wake_ups;
  Lock lock = runtime_.lock();
  core_.set_time(steady_now());
  const bool was_dialing_leader = core_.discovery().is_dialing_leader();
  action();
  Effects effects = core_.flush();
  note_dial_error(was_dialing_leader, effects);
  route(effects);
  const Duration interval = core_.tick_interval();
  const Level level = core_.discovery().level();
  const bool is_dialing_leader = core_.discovery().is_dialing_leader();
  lock.unlock();
  wake_ups.release();

  if (!ticker_) return;
  if (effects.redial) dial(*effects.redial, is_dialing_leader);
  transmit(effects, level);
  if (std::exchange(tick_interval_, interval) != interval)
    ticker_->after(interval, [this] { tick(); });
}

void Connection::start() {
  ticker_.emplace(runtime_.loop());
  tick();
}

void Connection::keep_warm(WarmConnections::OnElected on_elected) {
  warm_.emplace(runtime_.loop(), runtime_.credentials(), std::move(on_elected));
}

void Connection::stop() {
  ticker_.reset();
  warm_.reset();
  dialer_.reset();
}

void Connection::on_leader(const Result<LeaderHint>& leader) {
  drive([&] { leader ? core_.on_leader(*leader) : core_.fail_all(leader.error()); });
}

void Connection::on_elected(Epoch epoch, const std::string& endpoint) {
  drive([&] { core_.on_elected(epoch, endpoint); });
}

void Connection::tick() {
  tick_interval_ = {};  // So that `drive` sets the timer again.
  ClusterId cluster{};
  std::vector<std::string> successors;
  drive([&] {
    core_.set_warm(warm_ && warm_->count() > 0);
    core_.tick();
    cluster = core_.discovery().cluster();
    if (warm_ && !handles_.empty()) successors = core_.discovery().successors();
  });
  if (!warm_) return;
  warm_->keep(cluster, successors, steady_now());
  needs_znode_ = successors.empty() || warm_->count() < successors.size();
  runtime_.watch().set_delay(needs_znode_ ? Duration::zero() : znode_delay);
}

void Connection::receive(std::span<const wire::Frame> frames) {
  for (const wire::Frame& frame : frames) {
    if (core_.has_left_connection()) return;
    const Result<wire::Reply> reply = wire::decode_reply(frame);
    reply ? core_.on_reply(*reply) : core_.on_closed(reply.error().message);
  }
}

void Connection::on_handshake_failed(transport::HandshakeFailure handshake_failure) {
  const std::string reason = runtime_.explain(handshake_failure);
  if (reason.empty()) return core_.on_closed("it broke off the handshake");
  // A follower's permissions may be a little behind, so only the leader's word counts.
  if (!core_.discovery().is_dialing_leader()) return core_.on_closed(reason);
  core_.on_key_refused(reason);
  if (std::exchange(was_connected_, false))
    runtime_.dispatcher().post_error(to_exception({Errc::forbidden, reason}));
}

void Connection::note_dial_error(bool was_dialing_leader, const Effects& effects) {
  if (core_.discovery().is_connected()) return dial_error_.clear();
  if (!was_dialing_leader || !dialer_) return;
  if (const std::optional<Error>& obstacle = dialer_->obstacle()) {
    dial_error_ = printable(fmt::format("{}: {}", dialed_, obstacle->message));
  } else if (effects.redial) {
    dial_error_.clear();
  }
}

void Connection::route(Effects& effects) {
  was_connected_ = was_connected_ || core_.discovery().is_connected();
  for (const ConnectionChanged& change : effects.connection_changes)
    runtime_.on_connection(*this, change);
  for (Event& event : effects.events) {
    const auto handle = handles_.find(event.handle);
    const bool ended = std::holds_alternative<Ended>(event.what);
    handle->second->on(std::move(event.what));
    if (!ended) continue;
    // What the application's callbacks captured must not be destroyed here, under our lock.
    runtime_.dispatcher().post(HandleId{}, [last = std::move(handle->second)] {});
    handles_.erase(handle);
    if (handles_.empty()) runtime_.on_idle(*this);
  }
}

void Connection::dial(const std::string& endpoint, bool is_leader) {
  dialer_.reset();
  // The read that the last failover put off may still be waiting, and would hide the next leader.
  if (endpoint.empty() && needs_znode_) runtime_.watch().hurry();
  if (endpoint.empty()) return;
  const transport::Dialer::Handlers handlers{
      [this](std::span<const wire::Frame> frames) { drive([&] { receive(frames); }); },
      [this](const std::string& reason) { drive([&] { core_.on_closed(reason); }); },
      [this](transport::HandshakeFailure failure) {
        drive([&] { on_handshake_failed(failure); });
      }};
  dialed_ = endpoint;
  // A probe would use one up, since a broker that does not lead ends the connection.
  if (warm_ && is_leader) dialer_ = warm_->take(endpoint);
  if (dialer_) return dialer_->set_handlers(handlers);
  dialer_ = std::make_unique<transport::Dialer>(runtime_.loop(), endpoint, handlers,
                                                runtime_.credentials(),
                                                LeaderDiscovery::max_dial_timeout);
}

void Connection::transmit(const Effects& effects, Level level) {
  if (!dialer_ || effects.send.empty()) return;
  for (const wire::Request& request : effects.send) dialer_->send(wire::encode(request, level));
  dialer_->flush();
}

void Connection::flush_soon() {
  if (will_flush_ || !core_.needs_flush()) return;
  will_flush_ = true;
  runtime_.loop().post(
      [self = shared_from_this()] { self->drive([&] { self->will_flush_ = false; }); });
}

void Connection::flush_now(Lock& lock) {
  if (will_flush_ || !core_.needs_flush()) return;
  const Instant now = steady_now();
  const auto flush = [&] {
    lock.unlock();
    drive([] {});
  };
  const bool has_paused = now - std::exchange(last_flush_now_, now) >= least_pause;
  if (!has_paused || !runtime_.loop().try_run(flush)) return flush_soon();
  lock.lock();
}

void Connection::attach(HandleId id, std::shared_ptr<Handle> handle) {
  handles_.emplace(id, std::move(handle));
  flush_soon();
}

}  // namespace tanist::client
