#include "tests/sim/sim_broker.hpp"

#include "tests/sim/framing.hpp"

namespace tanist::sim {
namespace {

/// How long TCP takes to give up on a connection that has lost a frame.
constexpr Duration broken_connection_delay = 2s;

}  // namespace

SimBroker::SimBroker(World& world, node::Config config)
    : world_(world),
      config_(std::move(config)),
      is_newcomer_(!config_.replication.initial.is_voter(id())) {
  world_.brokers[endpoint_of(id())] = this;
  CHECK(storage::prepare_folder(disk_, /*founder=*/!is_newcomer_));
}

storage::Recovered SimBroker::recover() {
  const bool has_peers = !config_.replication.initial.is_only_voter(id());
  while (world_.scheduler.chance(world_.weather.interrupted_start_percent)) {
    world_.trace("broker {} is interrupted as it starts", id());
    disk_.fail_after(world_.scheduler.random().below(16));
    std::ignore = storage::recover(disk_, has_peers);
    disk_.fail_after(std::nullopt);
    if (world_.scheduler.chance(50)) disk_.cut_power(world_.scheduler.random());
  }
  auto recovered = storage::recover(disk_, has_peers);
  require(bool(recovered), "broker {} cannot start: {}", id(),
          recovered ? "" : recovered.error().message);
  for (const std::string& warning : recovered->warnings)
    world_.trace("broker {}: {}", id(), warning);
  return std::move(*recovered);
}

void SimBroker::start() {
  if (is_running() || is_retired_) return;
  disk_.set_full(false);
  disk_.fail_next_sync(false);
  storage::Recovered recovered = recover();
  std::erase_if(world_.jammed_lines, [this](const PeerLine& line) {
    return std::get<0>(line) == host() || std::get<1>(line) == host();
  });
  config_.replication.seed = world_.scheduler.random().nonzero();
  life_ = std::make_shared<Life>(world_.scheduler);
  world_.checker.on_restored(recovered.checkpoint);
  topics::State state = *topics::State::restore(recovered.checkpoint);
  node_.emplace(config_, std::move(recovered), std::move(state));
  for (const auto& [endpoint, broker] : world_.brokers) node_->on_endpoint(broker->id(), endpoint);
  checked_ = applied();
  will_flush_ = awaits_slice_ = false;
  tick();
}

void SimBroker::retire() {
  kill();
  is_retired_ = true;
}

void SimBroker::heal() {
  has_room_ = true;
  disk_stalled_ = tasks_stalled_ = false;
  disk_.set_full(false);
  disk_.fail_next_sync(false);
  thaw();
  start();
}

void SimBroker::stop() {
  if (writing_ && !written_) {
    disk_.fail_after(world_.scheduler.random().below(14));
    std::ignore = perform(*writing_, disk_);
  }
  if (task_ && !task_done_) {
    disk_.fail_after(world_.scheduler.random().below(24));
    std::ignore = node::perform_task(*task_, disk_);
  }
  writing_.reset();
  written_.reset();
  task_.reset();
  task_done_.reset();
  acks_.clear();
  offers_.clear();
  disk_.fail_after(std::nullopt);
  connections_.clear();
  node_.reset();
  life_.reset();
}

/// The peer sees this broker's control lane close.
void SimBroker::lose_peer(SimBroker& peer) {
  if (&peer == this || !peer.is_running() || world_.is_cut(host(), peer.host())) return;
  peer.life_->at(world_.arrival(lanes_[{peer.id(), wire::Lane::control}]), [&peer, lost = id()] {
    peer.offers_.erase(lost);
    peer.node().on_peer_lost(lost);
  });
}

void SimBroker::kill() {
  if (!is_running()) return;
  for (const auto& [id, connection] : connections_) connection->client->receive_close(*connection);
  for (const auto& [endpoint, peer] : world_.brokers) lose_peer(*peer);
  stop();
}

void SimBroker::cut_power() {
  stop();
  disk_.cut_power(world_.scheduler.random());
}

void SimBroker::wipe() {
  CHECK(!is_running());
  disk_ = {};
  is_newcomer_ = false;
  config_.replication.initial = {world_.shown.level, world_.shown.voters};
  CHECK(storage::prepare_folder(disk_, /*founder=*/false));
}

std::optional<storage::Ballot> SimBroker::stored_ballot() {
  const auto bytes = disk_.read(storage::ballot_file, 0, storage::Disk::whole_file);
  const auto ballot = bytes ? storage::parse_ballot(*bytes) : bytes.error();
  return ballot ? std::optional(*ballot) : std::nullopt;
}

bool SimBroker::may_be_recovering() {
  const std::optional<storage::Ballot> ballot = stored_ballot();
  return !ballot || ballot->recovering;
}

bool SimBroker::can_vote() {
  const std::optional<storage::Ballot> ballot = stored_ballot();
  return ballot && ballot->vouches_for_log();
}

void SimBroker::transfer_leadership() {
  if (is_awake()) node().transfer_leadership();
}

node::Node& SimBroker::node() {
  if (!std::exchange(will_flush_, true)) {
    node_->set_time(world_.scheduler.now(),
                    WallTime(world_.scheduler.now().time_since_epoch() + wall_offset_));
    life_->after(world_.scheduler.random().between(0us, 200us), [this] { flush(); });
  }
  return *node_;
}

void SimBroker::tick() {
  told_of_room_ = has_room_ && !disk_.is_full();
  node().set_room(told_of_room_);
  node().set_zookeeper(world_.reaches_zookeeper(host()));
  node().tick();
  if (world_.reaches_zookeeper(host())) use_znodes();
  if (!node_->members().is_member(id())) greet_peers();
  life_->after(node::Node::tick_interval, [this] { tick(); });
}

void SimBroker::use_znodes() {
  node().on_removed(world_.shown.removed);
  const std::optional<Epoch> epoch = node_->led_epoch();
  if (!epoch) return;
  world_.zookeeper.announce({cluster_id, *epoch, endpoint_of(id())});
  const std::optional<wire::Configuration>& applied = node_->state().configuration();
  if (applied && applied->changed_at >= world_.shown.changed_at) world_.shown = *applied;
}

/// Members greet each other with whatever they send. One that waits to be added sends nothing else.
void SimBroker::greet_peers() {
  if (world_.scheduler.now() - greeted_at_ < 100ms) return;
  greeted_at_ = world_.scheduler.now();
  for (const auto& [endpoint, peer] : world_.brokers) {
    if (peer == this || !peer->is_running() || world_.is_cut(host(), peer->host())) continue;
    peer->life_->at(world_.arrival(lanes_[{peer->id(), wire::Lane::control}]),
                    [peer = peer, from = id()] { peer->on_hello(from, highest_level); });
  }
}

void SimBroker::on_hello(BrokerId from, Level release) {
  if (std::exchange(offers_[from], release) == release) return;
  node().on_endpoint(from, endpoint_of(from));
  node().on_peer_connected(from, {release, "sim"});
}

void SimBroker::restart(const Error& why) {
  world_.trace("broker {}: {}", id(), why.message);
  kill();
  start();
}

void SimBroker::flush() {
  will_flush_ = false;
  knows_of_room_ = told_of_room_;
  node::Effects effects = node_->flush();
  if (effects.fatal && effects.fatal->code != Errc::refused) return restart(*effects.fatal);
  check(effects);
  // It goes by the disk, or faults would take a broker whose ballot is on its way for a loser of
  // data.
  if (is_newcomer_ && !node_->log().ballot().recovering) is_newcomer_ = may_be_recovering();
  if (node_->state().configuration() == node_->members())  // As identity.json follows it.
    config_.replication.initial = {node_->members().level, node_->members().voters};
  use_disk(effects);
  if (effects.has_work && !std::exchange(awaits_slice_, true)) {
    life_->after(node::slice_interval, [this] {
      awaits_slice_ = false;
      node();
    });
  }
  for (const auto& [peer, lane] : effects.replication.redial) {
    world_.jammed_lines.erase({host(), raw(peer), lane});
    if (lane == wire::Lane::control) lose_peer(*world_.brokers.at(endpoint_of(peer)));
  }
  for (const replication::PeerSend& message : effects.replication.send) send(message);
  if (effects.replication.epoch_request) use_zookeeper(*effects.replication.epoch_request);
  for (const auto& [to, reply] : effects.replies) {
    if (!connections_.contains(to)) continue;
    Connection& connection = *connections_.at(to);
    connection.client->receive(
        connection, through_wire(wire::encode(reply, connection.level), wire::decode_reply));
  }
  for (const node::HangUp& hang_up : effects.hang_ups) {
    const auto found = connections_.find(hang_up.connection);
    if (found == connections_.end()) continue;
    Connection& connection = *found->second;
    require(hang_up.reason.empty() || connection.client->host() == rogue_host,
            "broker {} blames a client: {}", id(), hang_up.reason);
    connection.client->receive_close(connection);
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
  if (const auto epoch = node_->led_epoch()) checker.on_leading(id(), *epoch, node_->members());
  for (const auto& [to, message] : effects.replication.send) {
    const auto* vote = std::get_if<wire::VoteReply>(&message.body);
    if (vote != nullptr && vote->granted) checker.on_vote(id(), to, message.epoch);
  }
  if (effects.write) checker.on_write(*effects.write);
  if (effects.write && effects.write->install) {
    checker.on_restored(*effects.write->install);
    checked_ = effects.write->install->position.index;
    ++world_.installs;
  }
  while (checked_ < applied()) {
    checked_ = checked_ + 1;
    checker.on_applied(node_->log().catalog().position_at(checked_));
  }
  if (const auto* retirement = effects.task ? node::retirement_of(*effects.task) : nullptr)
    checker.on_checkpoint(retirement->checkpoint);
}

void SimBroker::send(const replication::PeerSend& send) {
  const wire::Frame frame = wire::encode(send.message, node_->members().level);
  wire::PeerMessage message = through_wire(frame, wire::decode_peer_message);
  SimBroker* peer = world_.brokers.at(endpoint_of(send.to));
  const PeerLine line{host(), peer->host(), wire::lane_of(message)};
  if (!peer->is_running() || world_.is_cut(host(), peer->host()) ||
      world_.jammed_lines.contains(line) ||
      world_.scheduler.chance(world_.weather.peer_loss_percent)) {
    return;
  }

  const auto fault = world_.line_faults.find(line);
  const std::size_t size = frame.head.size() + frame.body.size();
  const bool is_lost =
      fault != world_.line_faults.end() && size >= fault->second.smallest_lost_frame;
  Pipe& lane = lanes_[{send.to, std::get<wire::Lane>(line)}];
  for (const Instant packet :
       world_.transmit(lane, is_lost ? fault->second.smallest_lost_frame : size)) {
    peer->life_->at(packet, [peer, from = id()] { peer->node().on_bulk_heard(from); });
  }
  if (is_lost && fault->second.jams) world_.jammed_lines.insert(line);
  if (is_lost) return;
  peer->life_->at(world_.arrival(lane),
                  [peer, from = id(), release = release_, message = std::move(message)] {
                    if (wire::lane_of(message) == wire::Lane::control)
                      peer->on_hello(from, release);
                    peer->receive(from, message);
                  });
}

void SimBroker::receive(BrokerId from, const wire::PeerMessage& message) {
  if (const auto* ack = std::get_if<wire::Ack>(&message.body))
    acks_[from] = {message.epoch, world_.scheduler.now(), ack->health.has_room};
  node().on_peer(from, message);
}

/// Its own, or one without which the followers that it has lately heard make no majority.
bool SimBroker::knows_of_full_disk() {
  std::size_t full = 0;
  std::size_t roomy = 1;
  for (const auto& [peer, ack] : acks_) {
    if (ack.epoch != led_epoch() || !node_->members().is_voter(peer)) continue;
    full += ack.has_room ? 0 : 1;
    roomy += ack.has_room && world_.scheduler.now() - ack.at < 2s ? 1U : 0U;
  }
  return !knows_of_room_ || (full > 0 && roomy < node_->members().majority());
}

void SimBroker::use_disk(node::Effects& effects) {
  if (effects.write) {
    writing_ = std::move(effects.write);
    life_->after(world_.delay(world_.weather.slowest_disk), [this] { write(); });
  }
  if (effects.task) {
    task_ = std::move(effects.task);
    life_->after(world_.delay(world_.weather.slowest_disk), [this] { do_task(); });
  }
}

void SimBroker::write() {
  if (disk_stalled_) return life_->after(20ms, [this] { write(); });
  if (!written_) {
    if (task_ && !task_done_ && !tasks_stalled_) {
      disk_.interrupt_after(world_.scheduler.random().below(12),
                            [this] { task_done_ = node::perform_task(*task_, disk_); });
    }
    written_ = perform(*writing_, disk_);
    disk_.interrupt_after(0, nullptr);
  }
  const Result<> written = *std::exchange(written_, std::nullopt);
  if (!written && written.error().code == Errc::full)
    return life_->after(20ms, [this] { write(); });
  writing_.reset();
  written ? node().on_written() : restart(written.error());
}

void SimBroker::do_task() {
  if (disk_stalled_ || tasks_stalled_) return life_->after(20ms, [this] { do_task(); });
  if (!task_done_) {
    if (writing_ && !written_) {
      disk_.interrupt_after(world_.scheduler.random().below(24),
                            [this] { written_ = perform(*writing_, disk_); });
    }
    task_done_ = node::perform_task(std::move(*task_), disk_);
    disk_.interrupt_after(0, nullptr);
  }
  task_.reset();
  node().on_task_done(*std::exchange(task_done_, std::nullopt));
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
    connection->level = std::min(connection->level, release_);
    connections_[connection->id] = connection;
  } else {
    connection->client->receive_close(*connection);
  }
}

void SimBroker::receive(Connection& connection, const wire::Request& request) {
  connection.up.broken |= world_.is_cut(connection.client->host(), host());
  if (!holds(connection) || connection.up.broken) return;
  const wire::Frame frame = wire::encode(request, connection.level);
  for (const Instant packet : world_.transmit(connection.up, frame.body.size()))
    life_->at(packet, [this, id = connection.id] { node().on_heard(id); });
  life_->at(world_.arrival(connection.up), [this, id = connection.id, frame] {
    if (!connections_.contains(id)) return;
    const Index before = node().log().last().index;
    node().on_request(id, through_wire(frame, wire::decode_request));
    if (const Position last = node().log().last(); last.index > before && knows_of_full_disk())
      world_.checker.on_full_disk(last);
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
