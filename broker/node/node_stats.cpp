// What a node tells of itself. None of it changes what the node does.
#include "broker/node/node.hpp"
#include "broker/node/status_report.hpp"

namespace tanist::node {

Readiness Node::readiness() {
  if (!members().is_member(config_.replication.self)) return Readiness::not_added;
  if (!log_.ballot().vouches_for_log()) return Readiness::recovering;
  if (!replica_.leader()) return Readiness::no_leader;
  if (const replication::Leader* leader = replica_.as_leader()) {
    if (leader->is_paused()) return Readiness::no_majority;
    if (leader->is_isolated()) return Readiness::stalled;
    if (!leader->takes_proposals()) return Readiness::handing_over;
    if (!service_) return Readiness::starting_epoch;
  }
  if (!stats_.is_caught_up()) return Readiness::catching_up;
  if (!has_full_history()) return Readiness::repairing;
  // It serves without these, but could not stand in for the next broker that stops.
  if (!health_.has_zookeeper) return Readiness::no_zookeeper;
  if (!health_.has_room) return Readiness::disk_full;
  return health_.disk_responds ? Readiness::ready : Readiness::disk_stalled;
}

std::optional<BrokerId> Node::working_leader() {
  const replication::Leader* leader = replica_.as_leader();
  return leader != nullptr && leader->is_isolated() ? std::nullopt : replica_.leader();
}

void Node::watch_for_incidents() {
  using enum Incident::Kind;
  incidents_.observe(no_leader, working_leader().has_value());
  incidents_.observe(no_zookeeper, health_.has_zookeeper);
  const replication::Leader* leader = replica_.as_leader();
  for (const BrokerId peer : members().members()) {
    if (peer == config_.replication.self) continue;
    const bool is_up =
        leader != nullptr ? leader->is_up(peer) : brokers_.answers(peer, clocks_.now);
    incidents_.observe(broker_down, is_up, peer);
  }
  for (const BrokerId removed : members().removed) incidents_.observe(broker_down, true, removed);
}

/// It goes through every run, so it is done only when they may have changed.
void Node::count_copied_bytes() {
  copied_bytes_ = 0;
  if (has_full_history()) return;
  for (const history::Run& run : store_.table().contents().runs) copied_bytes_ += run.bytes;
}

Stats Node::stats_without_lists() {
  const std::uint64_t kept = state_.usage().bytes;
  Stats stats{
      .id = config_.replication.self,
      .role = log_.ballot().vouches_for_log() ? Role::follower : Role::recovering,
      .readiness = readiness(),
      .epoch = replica_.epoch(),
      .leader = working_leader(),
      .leaderless_for = incidents_.lacked_for(Incident::Kind::no_leader),
      .applied = state_.applied(),
      .configuration = members(),
      .health = health_,
      .max_topics = config_.limits.max_topics,
      .history = {.bytes = kept,
                  .budget_bytes = config_.log.budget.history(),
                  .runs = store_.table().contents().runs.size(),
                  .index_rebuilds = store_.table().contents().rebuilds,
                  .copied_bytes = has_full_history() ? kept : std::min(kept, copied_bytes_)},
      .pools = {{"publish", 0, PublishService::pool_bytes},
                {"delivery", 0, delivery::Subscriptions::pool_bytes},
                {"requests", 0, RequestRouter::pool_bytes},
                {"relay", relays_.bytes(), config_.limits.relay_pool_bytes}},
      .max_sessions = config_.limits.max_sessions,
      .max_connections = max_connections_,
      .warm_connections = warm_.size()};
  stats.pools.push_back({"unsynced", log_.unsynced_bytes(), max_unsynced_bytes});
  stats.pools.push_back({"log_cache", log_.cached_bytes(),
                         config_.log.tail_cache_bytes + config_.log.cold_cache_bytes});
  stats.pools.push_back(
      {"index_cache", store_.table().cached_bytes(), config_.log.index_cache_bytes});
  const replication::Leader* leader = replica_.as_leader();
  if (!members().is_voter(stats.id)) stats.role = Role::learner;
  if (leader != nullptr) stats.role = leader->is_isolated() ? Role::isolated : Role::leader;
  if (service_) service_->describe(stats);
  if (readers_) readers_->describe(stats);
  stats_.describe(stats);
  stats.brokers = view_brokers(stats, brokers_, leader, clocks_.now);
  return stats;
}

Stats Node::stats() {
  Stats stats = stats_without_lists();
  stats_.add_lists(stats);
  stats.incidents = incidents_.all();
  return stats;
}

TopicView Node::view_topic(const std::string& name) {
  TopicView view = inspector_.view_of(name, clocks_.wall_time);
  if (service_) service_->describe(view);
  if (readers_) readers_->describe(view);
  return view;
}

/// The asker is left out of the clients, or it would be warned of itself.
wire::StatusReport Node::status_for_client(const Rights& rights) {
  Stats stats = stats_without_lists();
  --stats.clients;
  --stats.sessions;
  // Its query was confirmed by a majority, and only a committed level may be relied on.
  stats.leader = stats.id;
  stats.configuration.level = state_.level();
  return report_status(std::move(stats), rights);
}

void Node::answer(ConnectionId connection, const wire::StatusHello& hello, const Rights& rights) {
  // One packet may hold thousands, and the connection ends only at the flush.
  if (std::ranges::count(out_.hang_ups, connection, &HangUp::connection) > 0) return;
  if (hello.cluster != ClusterId{} && !is_of_this_cluster(connection, hello.cluster)) return;
  out_.replies.push_back(
      {connection, wire::Answer{HandleId{}, report_status(stats_without_lists(), rights)}});
  out_.hang_ups.push_back({connection, ""});
}

}  // namespace tanist::node
