#include "tests/sim/sim_client.hpp"

#include "coordination/base/overloaded.hpp"
#include "tests/sim/sim_broker.hpp"

namespace tanist::sim {
namespace {

/// As `transport::Dialer` allows.
constexpr Duration longest_silence = 3s;

}  // namespace

SimClient::SimClient(World& world, Host host)
    : world_(world),
      host_(host),
      life_(std::make_shared<Life>(world.scheduler)),
      core_(SessionId{host}) {
  tick();
}

client::Core& SimClient::core() {
  core_.set_time(world_.scheduler.now());
  return core_;
}

HandleId SimClient::open_publisher(const wire::ClaimTerms& terms, Duration timeout) {
  const HandleId id = core().open_publisher(terms, timeout);
  publishers_[id] = {terms};
  flush();
  return id;
}

void SimClient::publish(HandleId publisher, const std::string& payload) {
  world_.checker.on_published(payload, fmt::format("{}/{}", host_, publisher));
  publishers_.at(publisher).unsettled.push_back(payload);
  core().publish(publisher, payload, WallTime(world_.scheduler.now().time_since_epoch()));
  flush();
}

void SimClient::close(HandleId publisher) {
  core().close(publisher);
  flush();
}

HandleId SimClient::subscribe(const std::string& topic, wire::Start start,
                              std::size_t buffer_bytes) {
  const HandleId id = core().subscribe(topic, start, buffer_bytes);
  subscriptions_[id] = {topic};
  flush();
  return id;
}

void SimClient::ask(const wire::Question& question) {
  questions_.insert(core().ask(question));
  flush();
}

void SimClient::kill() {
  hang_up();
  life_.reset();
}

void SimClient::lose_connection() {
  if (!is_awake() || !connection_) return;
  connection_->up.broken = world_.scheduler.chance(50);
  core().on_closed("reset");
  flush();
}

void SimClient::tick() {
  if (world_.reaches_zookeeper(host_) && world_.zookeeper.leader()) {
    core().on_leader(*world_.zookeeper.leader());
    flush();
  }
  if (connection_) {
    const SimBroker& broker = *connection_->broker;
    connection_->down.broken |= world_.is_cut(broker.host(), host_);
    // TCP would deliver what a short cut has delayed; here the connection just ends, a little
    // later.
    const bool alive = broker.is_awake() && broker.holds(*connection_) &&
                       !connection_->down.broken && !connection_->up.broken;
    if (alive) heard_at_ = world_.scheduler.now();
    if (world_.scheduler.now() - heard_at_ > longest_silence) core().on_closed("silent");
  }
  core().tick();
  flush();
  life_->after(std::min<Duration>(core_.tick_interval(), 20ms), [this] { tick(); });
}

void SimClient::hang_up() {
  if (const auto old = std::exchange(connection_, nullptr)) old->broker->receive_close(*old);
}

void SimClient::flush() {
  const client::Effects effects = core_.flush();
  if (effects.redial) hang_up();
  if (effects.redial && !effects.redial->empty()) {
    connection_ = std::make_shared<Connection>(
        Connection{ConnectionId{++world_.connections}, this, world_.brokers.at(*effects.redial)});
    heard_at_ = world_.scheduler.now();
    connection_->broker->accept(connection_);
  }
  for (const wire::Request& request : effects.send)
    connection_->broker->receive(*connection_, request);
  for (const client::Event& event : effects.events) on(event.handle, event.what);
}

void SimClient::receive(Connection& connection, const wire::Reply& reply) {
  connection.down.broken |= world_.is_cut(connection.broker->host(), host_);
  world_.delivered_bytes[host_] += wire::body_of(reply).size();
  if (!is_running() || connection.down.broken) return;
  life_->at(world_.arrival(connection.down), [this, id = connection.id, reply] {
    if (!connection_ || connection_->id != id) return;
    core().on_reply(reply);
    flush();
  });
}

void SimClient::receive_close(Connection& connection) {
  if (!is_running() || world_.is_cut(connection.broker->host(), host_)) return;
  life_->at(world_.arrival(connection.down), [this, id = connection.id] {
    if (!connection_ || connection_->id != id) return;
    core().on_closed("closed");
    flush();
  });
}

void SimClient::on(HandleId handle, const client::Event::What& event) {
  std::visit(
      Overloaded{
          [&](const client::RoleChanged& role) {
            publishers_.at(handle).owns = role.owns;
            ++publishers_.at(handle).role_changes;
          },
          [&](const client::Settled& settled) {
            Publisher& publisher = publishers_.at(handle);
            for (std::uint64_t place = 0; place < settled.count; ++place) {
              require(!publisher.unsettled.empty(), "P2: a message is settled twice");
              const std::string& payload = publisher.unsettled.front();
              world_.checker.on_settled(publisher.terms.topic, payload, settled.fate,
                                        settled.first_offset + place);
              publisher.fates[payload] = settled.fate;
              publisher.unsettled.pop_front();
            }
          },
          [&](const client::Started& started) { subscriptions_.at(handle).next = started.start; },
          [&](const client::Delivered& delivered) { on(handle, delivered); },
          [&](const client::Missed& missed) {
            Subscription& subscription = subscriptions_.at(handle);
            require(subscription.next == missed.from, "P3: a gap from {} is out of turn",
                    missed.from);
            world_.checker.on_missed(subscription.topic, missed.to);
            subscription.gaps.emplace_back(missed.from, missed.to);
            subscription.next = missed.to;
            consume_later(handle, cost_of(event));
          },
          [&](const client::Restarted&) {
            Subscription& subscription = subscriptions_.at(handle);
            world_.checker.on_deleted(subscription.topic);
            ++subscription.deletions;
            subscription.next = Offset{0};
            consume_later(handle, cost_of(event));
          },
          [&](const client::Ended&) {
            if (questions_.erase(handle) > 0) return;
            require(publishers_.contains(handle), "P5: a subscription has ended");
            require(publishers_.at(handle).unsettled.empty(), "P2: a message is never settled");
            publishers_.at(handle).ended = true;
          },
          [](const wire::Report&) {},
      },
      event);
}

void SimClient::on(HandleId handle, const client::Delivered& delivered) {
  Subscription& subscription = subscriptions_.at(handle);
  require(subscription.next == delivered.from, "P3: a delivery at {} is out of turn",
          delivered.from);
  wire::BatchReader reader(delivered.batch.view());
  for (Offset offset = delivered.first_offset; const auto message = reader.next();
       offset = offset + 1) {
    if (offset < delivered.from) continue;
    world_.checker.on_delivered(subscription.topic,
                                subscription.received.emplace_back(message->payload), offset);
    subscription.next = offset + 1;
  }
  consume_later(handle, wire::cost_of(delivered.batch));
}

void SimClient::consume_later(HandleId handle, std::size_t cost) {
  life_->after(world_.delay(5ms), [this, handle, cost] {
    core().on_consumed(handle, cost);
    flush();
  });
}

}  // namespace tanist::sim
