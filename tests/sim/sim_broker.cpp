#include "tests/sim/sim_broker.hpp"

#include "tests/sim/sim_client.hpp"

namespace tanist::sim {
namespace {

/// How long TCP takes to give up on a connection that has lost a frame.
constexpr Duration broken_connection_delay = 2s;

}  // namespace

SimBroker::SimBroker(World& world, node::Config config)
    : world_(world), config_(std::move(config)) {
  world_.brokers[endpoint_of(id())] = this;
  CHECK(storage::prepare_folder(disk_, /*founder=*/true));
}

void SimBroker::start() {
  if (is_running()) return;
  disk_.set_full(false);
  disk_.fail_next_sync(false);
  auto recovered = storage::recover(disk_, config_.replication.voters.size() > 1);
  require(bool(recovered), "broker {} cannot start: {}", id(),
          recovered ? "" : recovered.error().message);
  for (const std::string& warning : recovered->warnings)
    world_.trace("broker {}: {}", id(), warning);

  config_.replication.seed = world_.scheduler.random().nonzero();
  life_ = std::make_shared<Life>(world_.scheduler);
  world_.checker.on_checkpoint(recovered->checkpoint);
  topics::State state = *topics::State::restore(recovered->checkpoint);
  node_.emplace(config_, std::move(*recovered), std::move(state));
  for (const BrokerId voter : config_.replication.voters)
    node_->on_endpoint(voter, endpoint_of(voter));
  checked_ = applied();
  will_flush_ = false;
  tick();
}

void SimBroker::stop() {
  if (writing_) {
    disk_.fail_after(world_.scheduler.random().below(8));
    std::ignore = perform(*std::exchange(writing_, std::nullopt), disk_);
  }
  if (chore_) {
    disk_.fail_after(world_.scheduler.random().below(12));
    std::ignore = perform(*std::exchange(chore_, std::nullopt), disk_);
  }
  disk_.fail_after(std::nullopt);
  connections_.clear();
  node_.reset();
  life_.reset();
}

void SimBroker::kill() {
  if (!is_running()) return;
  for (const auto& [id, connection] : connections_) connection->client->receive_close(*connection);
  for (const auto& [endpoint, peer] : world_.brokers) {
    if (peer == this || !peer->is_running() || world_.is_cut(host(), peer->host())) continue;
    peer->life_->at(world_.arrival(lanes_[{peer->id(), wire::Lane::control}]),
                    [peer = peer, lost = id()] { peer->node().on_peer_lost(lost); });
  }
  stop();
}

void SimBroker::cut_power() {
  stop();
  disk_.cut_power(world_.scheduler.random());
}

void SimBroker::wipe() {
  CHECK(!is_running());
  disk_ = {};
  CHECK(storage::prepare_folder(disk_, /*founder=*/false));
}

bool SimBroker::may_be_recovering() {
  const auto bytes = disk_.read(storage::ballot_file, 0, storage::Disk::whole_file);
  const auto ballot = storage::parse_ballot(*bytes);
  return !ballot || ballot->recovering;
}

void SimBroker::hand_over() {
  if (is_awake()) node().hand_over();
}

node::Node& SimBroker::node() {
  if (!std::exchange(will_flush_, true)) {
    node_->set_time(world_.scheduler.now(), WallTime(world_.scheduler.now().time_since_epoch()));
    life_->after(world_.scheduler.random().between(0us, 200us), [this] { flush(); });
  }
  return *node_;
}

void SimBroker::tick() {
  node().set_room(has_room_ && !disk_.is_full());
  node().set_zookeeper(world_.reaches_zookeeper(host()));
  node().tick();
  const std::optional<Epoch> epoch = node_->led_epoch();
  if (epoch && world_.reaches_zookeeper(host())) {
    world_.zookeeper.announce({cluster_id, *epoch, endpoint_of(id())});
  }
  life_->after(node::Node::tick_interval, [this] { tick(); });
}

void SimBroker::restart(const Error& why) {
  world_.trace("broker {}: {}", id(), why.message);
  kill();
  start();
}

void SimBroker::flush() {
  will_flush_ = false;
  node::Effects effects = node_->flush();
  if (effects.fatal && effects.fatal->code != Errc::refused) return restart(*effects.fatal);
  check(effects);
  use_disk(effects);
  for (const replication::PeerSend& message : effects.replication.send) send(message);
  if (effects.replication.epoch_request) use_zookeeper(*effects.replication.epoch_request);
  for (const auto& [to, reply] : effects.replies) {
    if (connections_.contains(to))
      connections_.at(to)->client->receive(*connections_.at(to), reply);
  }
  for (const node::HangUp& hang_up : effects.hang_ups) {
    require(hang_up.reason.empty(), "broker {} blames a client: {}", id(), hang_up.reason);
    const auto connection = connections_.find(hang_up.connection);
    if (connection != connections_.end())
      connection->second->client->receive_close(*connection->second);
    close(hang_up.connection);
  }
}

void SimBroker::check(const node::Effects& effects) {
  require(!effects.fatal, "broker {} stops: {}", id(), effects.fatal ? effects.fatal->message : "");
  for (const auto& notice : effects.replication.notices)
    world_.trace("broker {}: {}", id(), notice);
  for (const auto& warning : effects.warnings) world_.trace("broker {}: {}", id(), warning);
  world_.replies += effects.replies.size();
  Checker& checker = world_.checker;
  if (const auto epoch = node_->led_epoch()) checker.on_leading(id(), *epoch);
  if (effects.write) checker.on_write(*effects.write);
  if (effects.write && effects.write->install) {
    checker.on_checkpoint(*effects.write->install);
    checked_ = effects.write->install->position.index;
    ++world_.installs;
  }
  while (checked_ < applied()) {
    checked_ = checked_ + 1;
    checker.on_applied(node_->log().catalog().position_at(checked_));
  }
  const auto* tidying = effects.chore ? std::get_if<storage::TidyJob>(&*effects.chore) : nullptr;
  if (tidying != nullptr) checker.on_checkpoint(tidying->checkpoint);
}

void SimBroker::send(const replication::PeerSend& send) {
  SimBroker* peer = world_.brokers.at(endpoint_of(send.to));
  if (!peer->is_running() || world_.is_cut(host(), peer->host()) ||
      world_.scheduler.chance(world_.weather.peer_loss_percent)) {
    return;
  }
  Pipe& lane = lanes_[{send.to, wire::lane_of(send.message)}];
  const auto* append = std::get_if<wire::Append>(&send.message.body);
  for (const Instant packet : world_.transmit(lane, append != nullptr ? append->data.size() : 0)) {
    peer->life_->at(packet, [peer, from = id()] { peer->node().on_bulk_heard(from); });
  }
  peer->life_->at(world_.arrival(lane), [peer, from = id(), message = send.message] {
    peer->node().on_peer(from, message);
  });
}

void SimBroker::use_disk(node::Effects& effects) {
  if (effects.write) {
    writing_ = std::move(effects.write);
    life_->after(world_.delay(world_.weather.slowest_disk), [this] { write(); });
  }
  if (effects.chore) {
    chore_ = std::move(effects.chore);
    life_->after(world_.delay(world_.weather.slowest_disk), [this] { do_chore(); });
  }
}

void SimBroker::write() {
  const Result<> written = disk_stalled_ ? fail(Errc::full, "stalled") : perform(*writing_, disk_);
  if (!written && written.error().code == Errc::full)
    return life_->after(20ms, [this] { write(); });
  writing_.reset();
  written ? node().on_written() : restart(written.error());
}

void SimBroker::do_chore() {
  if (disk_stalled_) return life_->after(20ms, [this] { do_chore(); });
  node().on_chore_done(perform(*std::exchange(chore_, std::nullopt), disk_));
}

void SimBroker::use_zookeeper(const replication::EpochRequest& request) {
  life_->after(world_.delay(world_.weather.slowest_packet), [this, request] {
    replication::EpochReply reply{request.ticket};
    if (world_.reaches_zookeeper(host())) reply = world_.zookeeper.serve(request);
    if (world_.scheduler.chance(world_.weather.zookeeper_reply_loss_percent))
      reply = {request.ticket};
    life_->after(world_.delay(world_.weather.slowest_packet),
                 [this, reply] { node().on_epoch(reply); });
  });
}

void SimBroker::accept(const std::shared_ptr<Connection>& connection) {
  if (is_running()) {
    connections_[connection->id] = connection;
  } else {
    connection->client->receive_close(*connection);
  }
}

void SimBroker::receive(Connection& connection, const wire::Request& request) {
  connection.up.broken |= world_.is_cut(connection.client->host(), host());
  if (!holds(connection) || connection.up.broken) return;
  const auto* publish = std::get_if<wire::Publish>(&request);
  for (const Instant packet :
       world_.transmit(connection.up, publish != nullptr ? publish->batch.size() : 0)) {
    life_->at(packet, [this, id = connection.id] { node().on_heard(id); });
  }
  life_->at(world_.arrival(connection.up), [this, id = connection.id, request] {
    if (connections_.contains(id)) node().on_request(id, request);
  });
}

void SimBroker::receive_close(Connection& connection) {
  if (!holds(connection)) return;
  const bool lost = connection.up.broken || world_.is_cut(connection.client->host(), host());
  life_->at(world_.arrival(connection.up) + (lost ? broken_connection_delay : 0s),
            [this, id = connection.id] { close(id); });
}

void SimBroker::close(ConnectionId connection) {
  if (connections_.erase(connection) > 0) node().on_closed(connection);
}

}  // namespace tanist::sim
