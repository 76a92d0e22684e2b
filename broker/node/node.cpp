#include "broker/node/node.hpp"

#include "coordination/base/overloaded.hpp"

namespace tanist::node {
namespace {

/// A disk whose reads hang has stalled too. A compaction may copy some hundred MiB in this time.
constexpr Duration longest_task = 10s;

/// The two clocks are read one after the other, so they never agree exactly.
constexpr Duration least_clock_step = 2s;

}  // namespace

Node::Node(Config config, storage::Recovered recovered, topics::State state)
    : config_(std::move(config)),
      awake_clock_(4 * tick_interval),
      log_(config_.log, recovered.ballot, std::move(recovered.catalog)),
      state_(std::move(state)),
      replica_(config_.replication, log_, *this, range_repair_, state_.applied()),
      compactor_(config_.log, log_, state_, store_),
      stats_(replica_, log_, state_, clocks_.now, clocks_.wall_time) {
  brokers_.on_connected(config_.replication.self, wire::own_offer());
}

void Node::set_time(Instant now, WallTime wall_time) {
  if (const auto before = std::exchange(steady_time_, now)) {
    const Duration step = (wall_time - clocks_.wall_time) - (now - *before);
    if (std::chrono::abs(step) >= least_clock_step) {
      out_.warnings.push_back(fmt::format(
          "the wall clock has stepped {} by {} s; timeouts and --keep-for do not follow it",
          step > 0s ? "forward" : "back",
          std::chrono::round<std::chrono::seconds>(std::chrono::abs(step)).count()));
    }
  }
  clocks_.now = awake_clock_.advance(now);
  clocks_.wall_time = wall_time;
  replica_.set_time(clocks_.now);
  incidents_.set_time(now, wall_time);
}

void Node::tick() {
  if (log_.is_at_rest()) disk_idle_at_ = clocks_.now;
  if (!log_.has_task()) task_idle_at_ = clocks_.now;
  health_.disk_responds = clocks_.now - disk_idle_at_ < config_.replication.write_timeout &&
                          clocks_.now - task_idle_at_ < longest_task;
  replica_.set_health(health_);
  replica_.tick();
  if (ClientService* current = service()) current->tick();
  watch_for_incidents();
}

void Node::on_request(ConnectionId connection, const wire::Request& request,
                      const SharedRights& rights) {
  if (const auto* hello = std::get_if<wire::Hello>(&request)) {
    greet(connection, {*hello, rights, false});
  } else if (const auto* reader = std::get_if<wire::ReaderHello>(&request)) {
    greet(connection, {reader->hello, rights, true});
  } else if (const auto* warm = std::get_if<wire::WarmHello>(&request)) {
    if (!is_of_this_cluster(connection, warm->cluster)) return;
    warm_.try_emplace(connection);
    warm_told_ = {};
  } else if (const auto* asking = std::get_if<wire::StatusHello>(&request)) {
    answer(connection, *asking, *rights);
  } else if (ClientService* current = service()) {
    current->on_request(connection, request);
  } else {
    out_.hang_ups.push_back({connection, ""});
  }
}

bool Node::is_of_this_cluster(ConnectionId connection, ClusterId cluster) {
  if (cluster == config_.cluster) return true;
  out_.hang_ups.push_back({connection, "this broker belongs to another cluster"});
  on_closed(connection);
  return false;
}

void Node::greet(ConnectionId connection, Greeting greeting) {
  if (!is_of_this_cluster(connection, greeting.hello.cluster)) return;
  warm_.erase(connection);
  waiting_clients_[connection] = std::move(greeting);
}

void Node::on_rights(ConnectionId connection, const SharedRights& rights) {
  if (ClientService* current = service(); current != nullptr && current->serves(connection)) {
    current->on_rights(connection, rights);
  } else if (!rights) {
    out_.hang_ups.push_back({connection, "its key is not in the permissions"});
    on_closed(connection);
  } else if (const auto waiting = waiting_clients_.find(connection);
             waiting != waiting_clients_.end()) {
    waiting->second.rights = rights;
  }
}

void Node::on_heard(ConnectionId connection) {
  if (ClientService* current = service()) current->on_heard(connection);
}

void Node::on_closed(ConnectionId connection) {
  waiting_clients_.erase(connection);
  warm_.erase(connection);
  if (ClientService* current = service()) current->on_closed(connection);
}

void Node::on_peer(BrokerId from, const wire::PeerMessage& message) {
  replica_.on(from, message);
  brokers_.on_heard(from);
  if (message.epoch != replica_.epoch() || !members().is_member(from)) return;
  std::visit(Overloaded{
                 [&](const wire::Heartbeat&) { owes_status_ = true; },
                 [&](const wire::ReaderStatus& status) { brokers_.on_status(from, status); },
                 [&](const wire::Commit& commit) {
                   if (readers_) readers_->on(commit);
                 },
                 [&](const wire::Relayed& relayed) {
                   relayed_bytes_ = relayed.relayed_bytes;
                   relays_.add(relayed);
                 },
                 [](const auto&) {},
             },
             message.body);
}

void Node::on_peer_lost(BrokerId peer) {
  brokers_.on_lost(peer);
  replica_.on_peer_lost(peer);
}

void Node::on_written() {
  log_.on_written();
  disk_idle_at_ = clocks_.now;
}

void Node::on_task_done(Result<TaskResult> outcome) {
  task_idle_at_ = clocks_.now;
  const auto damage = tasks_.on_done(std::move(outcome));
  if (!damage) {
    out_.fatal = damage.error();
  } else if (*damage) {
    out_.warnings.push_back(**damage);
  }
  count_copied_bytes();
}

void Node::end(auto& service) {
  if (!service) return;
  for (const ConnectionId connection : service->connections()) redirect(connection);
  service.reset();
}

Result<> Node::restore(const storage::Checkpoint& checkpoint) {
  Result<topics::State> restored = topics::State::restore(checkpoint);
  TRY(restored);
  end(readers_);  // Their cursors would not hear of what has changed.
  relays_.clear();
  state_ = std::move(*restored);
  compactor_.on_installed();
  return {};
}

bool Node::contradicts(Position position) const {
  return position.index <= state_.applied() && state_.position_at(position.index) != position;
}

bool Node::transfer_leadership() {
  replication::Leader* leader = replica_.as_leader();
  return leader != nullptr && leader->transfer_leadership();
}

std::optional<Epoch> Node::led_epoch() {
  return replica_.as_leader() != nullptr ? std::optional(replica_.epoch()) : std::nullopt;
}

bool Node::can_serve() {
  const replication::Leader* leader = replica_.as_leader();
  return leader != nullptr && leader->takes_proposals();
}

/// A reader must not wait on a follower that lags or is cut off, while others could serve it (F3).
bool Node::can_serve_readers() {
  return replica_.as_leader() == nullptr && state_.level() > Level::one && stats_.is_current() &&
         has_full_history() && health_.disk_responds;
}

ClientService* Node::service() {
  if (service_ && (!can_serve() || service_->epoch() != replica_.epoch())) end(service_);
  if (readers_ && !can_serve_readers()) end(readers_);
  if (service_) return &*service_;
  return readers_ ? &*readers_ : nullptr;
}

void Node::begin_service() {
  if (service() != nullptr) return;
  // A new leader serves only once it has applied its whole log, the first entry of its own epoch
  // included. Before that it could store a retried batch twice, or name a second owner (P2, P4).
  if (can_serve() && state_.applied() == log_.last().index) {
    service_.emplace(config_, clocks_, store_, relays_, *replica_.as_leader(), brokers_,
                     stats_.counts(), out_, std::bind_front(&Node::status_for_client, this));
  } else if (can_serve_readers()) {
    readers_.emplace(SubscriptionService::Dependencies{config_.limits, clocks_, store_, relays_,
                                                       stats_.counts(), out_},
                     random_.below(UINT64_MAX / 2));
  }
}

void Node::redirect(ConnectionId connection) {
  const std::string leader = brokers_.endpoint_of(replica_.followed().value_or(BrokerId{}));
  out_.replies.push_back({connection, wire::Redirect{replica_.epoch(), leader,
                                                     brokers_.endpoints_of_voters(members())}});
  out_.hang_ups.push_back({connection, ""});
}

void Node::apply_committed() {
  ClientService* current = service();
  while (state_.applied() < replica_.commit() && !out_.fatal) {
    if (state_.applied() >= log_.synced() && log_.unsynced_bytes() > max_unsynced_bytes) return;
    const storage::Entry* entry = log_.fetch(state_.applied() + 1);
    if (entry == nullptr) return;
    const Result<topics::Change> change = state_.apply(*entry);
    if (!change) {
      out_.fatal =
          fail(Errc::refused, "entry {} holds {}", state_.applied(), change.error().message);
      return;
    }
    if (state_.has_just_begun_epoch()) compactor_.on_new_epoch(clocks_.now);
    if (const auto* topic = std::get_if<std::string>(&change->target)) relays_.on_change(*topic);
    if (current != nullptr) current->on_applied(*change);
    if (auto news = stats_.on_applied(*change); news && replica_.as_leader() != nullptr)
      out_.handovers.push_back(std::move(*news));
  }
}

void Node::admit_waiting_clients() {
  const bool knows_leader = service_ || replica_.followed();
  std::erase_if(waiting_clients_, [&](const auto& waiting) {
    const auto& [connection, greeting] = waiting;
    if (!knows_leader && !greeting.is_reader) return false;
    if (greeting.is_reader ? readers_.has_value() : service_.has_value()) {
      service()->admit(
          connection, greeting.hello, greeting.rights,
          {replica_.epoch(), config_.replication.self, config_.limits.max_message_bytes,
           brokers_.endpoints_of_voters(members()), highest_level, state_.level()});
    } else {
      redirect(connection);
    }
    return true;
  });
}

/// At the election, so that their Hellos are here by the time that this broker serves.
void Node::tell_warm_connections() {
  const Epoch epoch = led_epoch().value_or(warm_told_);
  if (std::exchange(warm_told_, epoch) == epoch) return;
  const wire::Redirect news{epoch, brokers_.endpoint_of(config_.replication.self)};
  for (auto& [connection, told] : warm_) {
    if (std::exchange(told, epoch) != epoch) out_.replies.push_back({connection, news});
  }
}

void Node::tell_leader_of_readers() {
  const std::optional<BrokerId> leader = replica_.followed();
  if (!leader || state_.level() == Level::one) return;
  wire::ReaderStatus status = readers_ ? readers_->status() : wire::ReaderStatus{};
  // In steps, so that not every batch is answered.
  status.relayed_bytes = relayed_bytes_ - relayed_bytes_ % wire::receipt_interval_bytes;
  const bool is_news = std::exchange(told_status_, status) != status;
  if (std::exchange(owes_status_, false) || is_news)
    out_.for_readers.push_back({*leader, {replica_.epoch(), status}});
}

/// Each step uses what the one before has settled, so their order matters.
Effects Node::flush() {
  // 1. Settle who leads and what is committed. Applying also ends the service of a deposed leader,
  //    which must not answer from entries that another leader has put in its place (P1, P4).
  replica_.decide();
  apply_committed();
  stats_.on_settled();
  clocks_.ages.advance(*steady_time_, clocks_.wall_time, state_.applied(), stats_.is_caught_up());

  // 2. Take up the role that follows from that.
  begin_service();
  tell_warm_connections();
  admit_waiting_clients();

  // 3. Answer and deliver what is now applied. This may propose entries, and ask for reads.
  ClientService* current = service();
  if (service_) service_->take_turn();
  relays_.release([current](const std::string& topic) {
    if (current != nullptr) current->on_relayed(topic);
  });
  const bool may_take_slice = clocks_.now >= next_slice_;
  if (may_take_slice) next_slice_ = clocks_.now + slice_interval;
  if (may_take_slice) inspector_.take_slice(*steady_time_, clocks_.wall_time);
  out_.has_work =
      (current != nullptr && current->flush(may_take_slice)) || inspector_.needs_slice();
  tell_leader_of_readers();

  // 4. Send and write after that, or its proposals would wait for the next event. The replica goes
  //    first because it may install a checkpoint, which is a write too.
  out_.replication = replica_.flush();
  std::vector<replication::PeerSend>& sends = out_.replication.send;
  for (const auto& [to, message] : sends) {
    if (std::holds_alternative<wire::PreVote>(message.body))
      brokers_.on_pre_vote_sent(to, clocks_.now);
  }
  // A follower must have a relayed batch before the entry that says that the topic has passed it.
  sends.insert(sends.begin(), out_.for_readers.begin(), out_.for_readers.end());
  if (out_.replication.fatal) out_.fatal = out_.replication.fatal;
  out_.write = log_.take_write();

  // 5. The background task comes last, when the steps above have asked for their reads. An
  //    install needs an idle disk, and would never find one if a new task began ahead of it.
  if (replica_.take_compaction_request()) compactor_.request();
  const replication::Leader* leader = replica_.as_leader();
  out_.task = tasks_.next(clocks_.now, leader != nullptr ? leader->needed() : log_.last().index);
  return std::exchange(out_, {});
}

}  // namespace tanist::node
