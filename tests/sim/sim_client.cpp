#include "tests/sim/sim_client.hpp"

#include "coordination/base/overloaded.hpp"
#include "coordination/transport/channel.hpp"
#include "tests/sim/sim_broker.hpp"

namespace tanist::sim {

SimClient::SimClient(World& world, Host host, std::optional<BrokerId> read_from)
    : world_(world),
      host_(host),
      life_(std::make_shared<Life>(world.scheduler)),
      core_(SessionId{host}, {fmt::format("client-{}", host), "sim", host}, read_from) {
  tick();
}

client::Core& SimClient::core() {
  core_.set_time(world_.scheduler.now());
  return core_;
}

HandleId SimClient::claim(const client::Outbox::Options& options) {
  const HandleId id = core().claim(options);
  publishers_[id] = {options.terms};
  flush();
  return id;
}

void SimClient::publish(HandleId publisher, const std::string& payload,
                        std::optional<wire::Mark> mark, bool is_key, std::string_view headers) {
  Publisher& state = publishers_.at(publisher);
  if (state.terms.relays()) {
    world_.checker.relays.on_published(payload, state.terms);
  } else {
    world_.checker.on_published(payload, fmt::format("{}/{}", host_, publisher),
                                state.terms.gapless);
  }
  state.unsettled.push_back(payload);
  core().publish(publisher, {payload, WallTime(world_.scheduler.now().time_since_epoch()), headers,
                             is_key, mark});
  flush();
}

std::string SimClient::publish_once(HandleId publisher, wire::ProducerSequence once) {
  Publisher& state = publishers_.at(publisher);
  std::string payload = world_.checker.on_published_once(state.terms.topic, once);
  if (world_.checker.has_passed(state.terms.topic, once)) state.duplicates.insert(payload);
  state.unsettled.push_back(payload);
  core().publish_once(publisher, {payload}, once);
  flush();
  return payload;
}

void SimClient::close(HandleId handle) {
  core().close(handle);
  flush();
}

HandleId SimClient::subscribe(const client::Inbox::Options& options) {
  const HandleId id = core().subscribe(options, fmt::format("client-{}", host_));
  const std::string& topic = options.interest.pattern;
  subscriptions_[id] = {
      options,
      {topic, world_.checker.generation_of(topic), Offset{world_.checker.messages(topic).size()}}};
  flush();
  return id;
}

const SimClient::Call& SimClient::call(const std::string& topic, const std::string& payload) {
  const Call& call = calls_[core().call(topic, {payload})] = {payload};
  flush();
  return call;
}

SimWorker& SimClient::work(const client::GroupMember::Options& options,
                           const SimWorker::Handler& handler) {
  const HandleId id = core().work(options);
  SimWorker& worker =
      workers_.try_emplace(id, world_, *this, id, options.group.name, handler).first->second;
  flush();
  return worker;
}

void SimClient::after(Duration delay, const std::function<void()>& action) {
  if (!is_running()) return;
  life_->after(delay, [this, action] {
    action();
    if (is_running()) flush();
  });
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
    if (alive) gives_up_at_ = world_.scheduler.now() + transport::longest_silence;
    if (world_.scheduler.now() > gives_up_at_) core().on_closed("silent");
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
    connection_ = std::make_shared<Connection>(Connection{
        ConnectionId{++world_.connections}, this, world_.brokers.at(*effects.redial), release});
    gives_up_at_ = world_.scheduler.now() + client::LeaderDiscovery::max_dial_timeout;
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
  if (workers_.contains(handle)) return workers_.at(handle).on(event);
  std::visit(Overloaded{
                 [&](const client::RoleChanged& role) {
                   if (!publishers_.contains(handle)) return;
                   publishers_.at(handle).owns = role.owns;
                   ++publishers_.at(handle).role_changes;
                 },
                 [&](const client::Settled& settled) { on(handle, settled); },
                 [&](const client::ReplayShortfall& shortfall) {
                   publishers_.at(handle).shortfalls.push_back(shortfall);
                 },
                 [&](const client::Started& started) { on(handle, started); },
                 [&](const client::Readable&) {
                   if (!subscriptions_.at(handle).is_reading) read_later(handle);
                 },
                 [&](const wire::Called& called) { on(handle, called); },
                 [&](const wire::Returned& returned) {
                   Call& call = calls_.at(handle);
                   require(returned.outcome != wire::Outcome::answered ||
                               wire::BatchReader(returned.batch.view()).next()->payload ==
                                   call.payload + "!",
                           "{} has another request's reply", call.payload);
                   if (returned.outcome == wire::Outcome::no_replier)
                     world_.checker.on_request_fate(call.payload, false);
                   call.returned = returned;
                 },
                 [&](const wire::Report& report) { reports_.push_back(report); },
                 [](const client::Concluded&) {},
                 [&](const client::Ended& ended) { on_ended(handle, ended); },
             },
             event);
}

void SimClient::on(HandleId handle, const client::Started& started) {
  Subscription& subscription = subscriptions_.at(handle);
  const auto& [topic, generation, end, handover] = subscription.committed;
  require(started.end >= end || generation != world_.checker.generation_of(topic) ||
              !subscription.options.interest.durable.empty(),
          "F2: a subscription opens {} at offset {}, and {} were committed before", topic,
          started.end, end);
  subscription.next = started.start;
  if (!subscription.start_entry()) subscription.positions[topic] = started.start;
}

void SimClient::on(HandleId handle, const client::Settled& settled) {
  Publisher& publisher = publishers_.at(handle);
  for (std::uint64_t position = 0; position < settled.count; ++position) {
    require(!publisher.unsettled.empty(), "P2: a message is settled twice");
    const std::string& payload = publisher.unsettled.front();
    world_.checker.on_settled(publisher.terms.topic, payload, settled, position);
    require(!publisher.duplicates.contains(payload) || settled.is_duplicate ||
                settled.outcome == client::PublishOutcome::unknown,
            "{} is a duplicate, and its publisher is told otherwise", payload);
    if (!settled.cause.empty()) publisher.last_cause = settled.cause;
    publisher.outcomes[payload] = settled.outcome;
    publisher.unsettled.pop_front();
  }
}

void SimClient::on(HandleId handle, const wire::Called& called) {
  const std::string payload(wire::BatchReader(called.batch.view()).next()->payload);
  require(publishers_.at(handle).requests.insert(payload).second, "a replier handles {} twice",
          payload);
  world_.checker.on_request_fate(payload, true);
  life_->after(world_.delay(reply_time), [this, handle, call = called.call, reply = payload + "!"] {
    core().reply(handle, call, false, {reply});
    flush();
  });
}

void SimClient::on_ended(HandleId handle, const client::Ended& ended) {
  if (questions_.erase(handle) > 0) return ended.error ? refusals_.push_back(*ended.error) : void();
  if (calls_.contains(handle)) {
    calls_.at(handle).ended = true;
  } else if (publishers_.contains(handle)) {
    require(publishers_.at(handle).unsettled.empty(), "P2: a message is never settled");
    publishers_.at(handle).ended = true;
    publishers_.at(handle).error = ended.error;
  } else {
    require(subscriptions_.at(handle).has_failed, "P5: a subscription has ended");
    subscriptions_.at(handle).error = ended.error;
  }
}

void SimClient::read_later(HandleId handle) {
  Subscription& subscription = subscriptions_.at(handle);
  subscription.is_reading = true;
  life_->after(subscription.pace == 0ms ? 0ms : world_.delay(subscription.pace),
               [this, handle, &subscription] {
                 const std::optional<client::Item> item =
                     subscription.has_failed ? std::nullopt : core().take(handle);
                 subscription.is_reading = false;
                 if (item) {
                   read(handle, *item);
                   read_later(handle);
                 }
                 flush();
               });
}

void SimClient::read(HandleId handle, const client::Item& item) {
  Subscription& subscription = subscriptions_.at(handle);
  const auto miss = [&](Offset from, Offset to, bool by_choice) {
    if (!by_choice && !subscription.options.interest.latest)
      world_.checker.on_missed({item.topic, item.generation, to});
    subscription.gaps.emplace_back(from, to);
  };
  std::visit(
      Overloaded{
          [&](const client::Delivered& delivered) {
            if (delivered.missed_from < delivered.from)
              miss(delivered.missed_from, delivered.from, false);
            wire::BatchReader reader(delivered.batch.view());
            for (Offset offset = delivered.first_offset; const auto message = reader.next();
                 offset = offset + 1) {
              if (offset < delivered.from) continue;
              const std::string& payload = subscription.received.emplace_back(message->payload);
              if (world_.checker.relays.knows(payload)) {
                require(subscription.options.interest.durable.empty(),
                        "a durable subscription gets a relayed message");
                require(delivered.entry == Index{0}, "a relayed message has an entry");
                world_.checker.relays.on_delivered({item.topic, item.generation, offset}, payload);
                continue;
              }
              const Index entry = world_.checker.on_delivered(item.topic, payload, offset);
              const std::optional<Index> start = subscription.start_entry();
              require(!start || (delivered.entry == entry && entry >= *start),
                      "offset {} of {} is in entry {}, which is too early or not what was said",
                      offset, item.topic, entry);
              require(std::exchange(subscription.last_entry, entry) <= entry ||
                          subscription.options.interest.latest,
                      "a wildcard gets offset {} of {} out of the order of commits", offset,
                      item.topic);
            }
            move_on(handle, item, delivered.missed_from, delivered.end);
          },
          [&](const client::Missed& missed) {
            miss(missed.from, missed.to, missed.is_final);
            move_on(handle, item, missed.from, missed.to);
            subscription.has_failed = missed.is_final;
            if (missed.is_final) core().close(handle);
          },
          [&](const client::Restarted&) {
            // A durable subscriber may have left the rest to another.
            const bool is_alone = subscription.options.interest.durable.empty();
            const Generation known = std::exchange(subscription.generations[item.topic], {});
            world_.checker.on_deleted(
                {item.topic, is_alone ? known : Generation{}, subscription.positions[item.topic]});
            ++subscription.deletions;
            subscription.next = subscription.positions[item.topic] = Offset{0};
          },
          [&](const client::Rewound& rewound) {
            const wire::Interest& interest = subscription.options.interest;
            require(world_.checker.was_sought(
                        wire::DurableId{interest.durable, interest.pattern}.key()),
                    "P3: {} goes back to offset {}, and the cluster has not", item.topic,
                    rewound.to);
            subscription.positions[item.topic] = rewound.to;
            subscription.last_entry = {};
          },
          [&](const wire::Handover& handover) {
            const wire::Interest& interest = subscription.options.interest;
            require(interest.latest || !interest.durable.empty() ||
                        handover.at <= subscription.positions[item.topic],
                    "a handover at {} is out of turn", handover.at);
            world_.checker.on_handover(item.topic, subscription.handovers.emplace_back(handover));
          },
      },
      item.what);
}

void SimClient::move_on(HandleId handle, const client::Item& item, Offset from, Offset to) {
  Subscription& subscription = subscriptions_.at(handle);
  const wire::Interest& interest = subscription.options.interest;
  if (subscription.start_entry() && subscription.positions.try_emplace(item.topic, from).second)
    world_.checker.on_started_at(*subscription.start_entry(), {item.topic, item.generation, from});
  Offset& next = subscription.positions[item.topic];
  if (interest.durable.empty()) {
    require(next == from, "P3: offset {} of {} comes out of turn", from, item.topic);
  } else {
    require(next <= from, "offset {} of {} comes again to one subscriber", from, item.topic);
    world_.checker.on_handled(wire::DurableId{interest.durable, interest.pattern}.key(),
                              {item.topic, item.generation, from}, to);
  }
  subscription.next = next = to;
  subscription.generations[item.topic] = item.generation;
  const client::ReadPosition position{item.topic, item.generation, to, item.branch};
  core().note_progress(handle, position);
  if (subscription.acknowledges) core().acknowledge(handle, position);
}

}  // namespace tanist::sim
