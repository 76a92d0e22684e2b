#include "broker/node/node.hpp"

namespace tanist::node {
namespace {

/// Followers can commit without the leader's own disk. When that falls this far behind, the leader
/// stops answering, which stops its publishers.
constexpr std::size_t max_unsynced_bytes = 64_MiB;

}  // namespace

Node::Node(Config config, storage::Recovered recovered)
    : config_(std::move(config)),
      clock_(4 * tick_interval),
      log_(config_.log, recovered.ballot, std::move(recovered.catalog)),
      replica_(config_.replication, log_) {}

void Node::set_time(Instant now) {
  now_ = clock_.advance(now);
  replica_.set_time(now_);
}

void Node::tick() {
  replica_.tick();
  if (Service* current = service()) current->tick();
}

void Node::on_request(ConnectionId connection, const wire::Request& request) {
  const auto* hello = std::get_if<wire::Hello>(&request);
  if (hello != nullptr && hello->cluster != config_.cluster) {
    out_.hang_ups.push_back({connection, "this broker belongs to another cluster"});
    on_closed(connection);
  } else if (hello != nullptr) {
    lobby_[connection] = *hello;
  } else if (Service* current = service()) {
    current->on_request(connection, request);
  } else {
    out_.hang_ups.push_back({connection, ""});
  }
}

void Node::on_heard(ConnectionId connection) {
  if (Service* current = service()) current->on_heard(connection);
}

void Node::on_closed(ConnectionId connection) {
  lobby_.erase(connection);
  if (Service* current = service()) current->on_closed(connection);
}

void Node::on_read(Result<std::vector<storage::Entry>> entries) {
  if (const Result<> read = log_.on_read(std::move(entries)); !read) out_.fatal = read.error();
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
          fail(Errc::corrupt, "entry {} holds {}", state_.applied(), change.error().message);
    } else if (current != nullptr) {
      current->on_applied(*change);
    }
  }
}

void Node::clear_lobby() {
  if (!service_ && !replica_.followed()) return;
  for (const auto& [connection, hello] : std::exchange(lobby_, {})) {
    if (service_) {
      service_->admit(connection, hello);
    } else {
      redirect(connection);
    }
  }
}

Effects Node::flush() {
  replica_.decide();
  apply_committed();
  if (!service_ && can_serve() && state_.applied() == log_.last().index) {
    service_.emplace(Service::Parts{config_.replication.self, replica_.epoch(), config_.limits,
                                    state_, roster_, log_, *replica_.as_leader(), now_, out_});
  }
  clear_lobby();
  if (service_) service_->flush();

  out_.replication = replica_.flush();
  out_.write = log_.take_write();
  out_.read = log_.take_read();
  return std::exchange(out_, {});
}

}  // namespace tanist::node
