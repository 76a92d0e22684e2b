#include "broker/node/node.hpp"

namespace tanist::node {
namespace {

/// Followers can commit without the leader's own disk. When that falls this far behind, the leader
/// stops answering, which stops its publishers.
constexpr std::size_t max_unsynced_bytes = 64_MiB;

/// A disk whose reads hang has stalled too. A tidying may copy some hundred MiB in this time.
constexpr Duration longest_chore = 10s;

/// The two clocks are read one after the other, so they never agree exactly.
constexpr Duration least_clock_step = 2s;

}  // namespace

Node::Node(Config config, storage::Recovered recovered, topics::State state)
    : config_(std::move(config)),
      clock_(4 * tick_interval),
      log_(config_.log, recovered.ballot, std::move(recovered.catalog), state.applied()),
      state_(std::move(state)),
      replica_(config_.replication, log_, *this, state_.applied()),
      janitor_(config_.log.budget, log_, state_),
      observer_(replica_, log_, state_, now_, wall_time_) {}

void Node::set_time(Instant now, WallTime wall_time) {
  if (const auto before = std::exchange(steady_time_, now)) {
    const Duration step = (wall_time - wall_time_) - (now - *before);
    if (std::chrono::abs(step) >= least_clock_step) {
      out_.warnings.push_back(fmt::format(
          "the wall clock has stepped {} by {} s; timeouts and --keep-for do not follow it",
          step > 0s ? "forward" : "back",
          std::chrono::round<std::chrono::seconds>(std::chrono::abs(step)).count()));
    }
  }
  now_ = clock_.advance(now);
  wall_time_ = wall_time;
  replica_.set_time(now_);
}

void Node::tick() {
  if (log_.is_at_rest()) disk_idle_at_ = now_;
  if (!log_.has_chore()) chore_idle_at_ = now_;
  health_.disk_responds = now_ - disk_idle_at_ < config_.replication.write_timeout &&
                          now_ - chore_idle_at_ < longest_chore;
  replica_.set_health(health_);
  replica_.tick();
  if (Service* current = service()) current->tick();
}

void Node::on_request(ConnectionId connection, const wire::Request& request,
                      const SharedRights& rights) {
  const auto* hello = std::get_if<wire::Hello>(&request);
  if (hello != nullptr && hello->cluster != config_.cluster) {
    out_.hang_ups.push_back({connection, "this broker belongs to another cluster"});
    on_closed(connection);
  } else if (hello != nullptr) {
    lobby_[connection] = {*hello, rights};
  } else if (Service* current = service()) {
    current->on_request(connection, request);
  } else {
    out_.hang_ups.push_back({connection, ""});
  }
}

void Node::on_rights(ConnectionId connection, const SharedRights& rights) {
  if (Service* current = service(); current != nullptr && current->serves(connection)) {
    current->on_rights(connection, rights);
  } else if (!rights) {
    out_.hang_ups.push_back({connection, "its key is not in the permissions"});
    on_closed(connection);
  } else if (const auto waiting = lobby_.find(connection); waiting != lobby_.end()) {
    waiting->second.second = rights;
  }
}

void Node::on_heard(ConnectionId connection) {
  if (Service* current = service()) current->on_heard(connection);
}

void Node::on_closed(ConnectionId connection) {
  lobby_.erase(connection);
  if (Service* current = service()) current->on_closed(connection);
}

void Node::on_written() {
  log_.on_written();
  disk_idle_at_ = now_;
}

void Node::on_chore_done(Result<storage::ChoreDone> outcome) {
  chore_idle_at_ = now_;
  const auto damage = log_.on_chore_done(std::move(outcome));
  if (!damage) {
    out_.fatal = damage.error();
  } else if (*damage) {
    out_.warnings.push_back(**damage);
  }
}

Result<> Node::restore(const storage::Checkpoint& checkpoint) {
  Result<topics::State> restored = topics::State::restore(checkpoint);
  TRY(restored);
  state_ = std::move(*restored);
  return {};
}

bool Node::hand_over() {
  replication::Leader* leader = replica_.as_leader();
  return leader != nullptr && leader->hand_over();
}

std::optional<Epoch> Node::led_epoch() {
  return replica_.as_leader() != nullptr ? std::optional(replica_.epoch()) : std::nullopt;
}

bool Node::can_serve() {
  const replication::Leader* leader = replica_.as_leader();
  return leader != nullptr && leader->takes_proposals();
}

Service* Node::service() {
  if (service_ && (!can_serve() || service_->epoch() != replica_.epoch())) {
    for (const ConnectionId connection : service_->connections()) redirect(connection);
    service_.reset();
  }
  return service_ ? &*service_ : nullptr;
}

void Node::redirect(ConnectionId connection) {
  const std::string leader = roster_.endpoint_of(replica_.followed().value_or(BrokerId{}));
  out_.replies.push_back(
      {connection, wire::Redirect{replica_.epoch(), leader, roster_.endpoints()}});
  out_.hang_ups.push_back({connection, ""});
}

void Node::apply_committed() {
  Service* current = service();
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
    if (current != nullptr) current->on_applied(*change);
    if (auto news = observer_.on_applied(*change); news && replica_.as_leader() != nullptr)
      out_.handovers.push_back(std::move(*news));
  }
}

void Node::clear_lobby() {
  if (!service_ && !replica_.followed()) return;
  for (const auto& [connection, visitor] : std::exchange(lobby_, {})) {
    if (service_) {
      service_->admit(connection, visitor.first, visitor.second);
    } else {
      redirect(connection);
    }
  }
}

Effects Node::flush() {
  replica_.decide();
  apply_committed();
  observer_.on_settled();
  ages_.advance(*steady_time_, wall_time_, state_.applied(), observer_.is_caught_up());
  if (!service_ && can_serve() && state_.applied() == log_.last().index) {
    service_.emplace(Parts{config_.replication.self, replica_.epoch(), config_.limits, state_,
                           roster_, log_, *replica_.as_leader(), now_, wall_time_, ages_,
                           config_.log.budget.history(), observer_.counts(), out_});
  }
  clear_lobby();
  if (service_) service_->flush();

  out_.replication = replica_.flush();
  out_.write = log_.take_write();
  if (replica_.take_wish_to_tidy()) janitor_.wish_to_tidy();
  const replication::Leader* leader = replica_.as_leader();
  out_.chore = janitor_.next_chore(now_, leader != nullptr ? leader->needed() : log_.last().index);
  return std::exchange(out_, {});
}

Readiness Node::readiness() {
  if (!log_.ballot().vouches_for_log()) return Readiness::recovering;
  if (!replica_.leader()) return Readiness::no_leader;
  if (const replication::Leader* leader = replica_.as_leader()) {
    if (leader->is_paused()) return Readiness::no_majority;
    if (leader->is_isolated()) return Readiness::stalled;
    if (!leader->takes_proposals()) return Readiness::handing_over;
    if (!service_) return Readiness::taking_office;
  }
  if (!observer_.is_caught_up()) return Readiness::catching_up;
  if (!is_whole()) return Readiness::mending;
  // It serves without these, but could not stand in for the next broker that stops.
  if (!health_.has_zookeeper) return Readiness::no_zookeeper;
  if (!health_.has_room) return Readiness::disk_full;
  return health_.disk_responds ? Readiness::ready : Readiness::disk_stalled;
}

Vitals Node::vitals() {
  Vitals vitals{.role = log_.ballot().vouches_for_log() ? Role::follower : Role::recovering,
                .readiness = readiness(),
                .epoch = replica_.epoch(),
                .leader = replica_.leader(),
                .applied = state_.applied(),
                .health = health_,
                .history_bytes = state_.usage().disk_bytes(),
                .pools = Service::pools_of(service_ ? &*service_ : nullptr)};
  vitals.pools.push_back({"unsynced", log_.unsynced_bytes(), max_unsynced_bytes});
  vitals.pools.push_back({"log_cache", log_.cached_bytes(),
                          config_.log.tail_cache_bytes + config_.log.cold_cache_bytes});
  if (const replication::Leader* leader = replica_.as_leader()) {
    vitals.role = leader->is_isolated() ? Role::isolated : Role::leader;
    if (leader->is_isolated()) vitals.leader.reset();
    vitals.replicas = leader->report();
  }
  if (service_) service_->describe(vitals);
  observer_.describe(vitals);
  return vitals;
}

}  // namespace tanist::node
