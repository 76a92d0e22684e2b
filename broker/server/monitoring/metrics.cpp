#include "broker/server/monitoring/metrics.hpp"

#include "broker/server/monitoring/built_in.hpp"
#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/log.hpp"
#include "coordination/monitoring/metrics.hpp"

namespace tanist::monitoring {
namespace {

template <class Enum>
void for_each_value(const auto& action) {
  for (unsigned value = 0; value <= raw(last_of(Enum{})); ++value) action(static_cast<Enum>(value));
}

void add_replication(Metrics& metrics, const Snapshot& snapshot) {
  const node::Stats& stats = snapshot.stats;
  metrics.family("tanist_role", "1 for the role that this broker has, and 0 for the others.");
  for_each_value<node::Role>([&](node::Role role) {
    metrics.add({{"role", name_of(role)}}, role == stats.role);
  });
  metrics.single("tanist_ready", "1 while /readyz answers 200.", !why_unready(snapshot));
  metrics.single("tanist_has_leader", "1 while it leads a majority, or hears a leader.",
                 stats.leader.has_value());
  metrics.single("tanist_epoch", "The latest epoch that it knows.", raw(stats.epoch));
  metrics.single("tanist_elections_total", "New leaderships that it has seen.",
                 stats.counts.elections);
  metrics.single("tanist_applied_index", "The last log entry that it has applied.",
                 raw(stats.applied));
  metrics.single("tanist_zookeeper_connected", "1 while it has a session with ZooKeeper.",
                 stats.health.has_zookeeper);

  const auto per_replica = [&](const char* name, const char* help, auto value_of) {
    if (!stats.leads()) return;
    metrics.family(name, help);
    for (const auto& [replica, health] : stats.brokers)
      metrics.add({{"replica", std::to_string(raw(replica.id))}}, value_of(replica));
  };
  per_replica("tanist_replica_up", "On the leader: 1 while that broker answers it.",
              [](const auto& replica) { return replica.role != wire::BrokerRole::down; });
  per_replica("tanist_replica_lag_entries",
              "On the leader: committed entries that that broker has yet to sync.",
              [](const auto& replica) { return replica.lag; });
}

void add_members(Metrics& metrics, const wire::Configuration& configuration) {
  metrics.single("tanist_level", "The cluster's feature level.", raw(configuration.level));
  metrics.single("tanist_supported_level", "The highest level that this program has.",
                 raw(highest_level));
  metrics.family("tanist_members", "The cluster's brokers, as far as this one knows.");
  metrics.add({{"kind", "voter"}}, configuration.voters.size());
  metrics.add({{"kind", "learner"}}, configuration.learners.size());
}

void add_publishing(Metrics& metrics, const Snapshot& snapshot) {
  const node::Counts& counts = snapshot.stats.counts;
  metrics.single("tanist_committed_messages_total", "Messages committed; every broker counts them.",
                 counts.committed_messages);
  metrics.single("tanist_committed_batches_total", "The batches that held those messages.",
                 counts.committed_batches);
  metrics.single("tanist_committed_bytes_total", "The size of those batches.",
                 counts.committed_bytes);
  metrics.single("tanist_relayed_messages_total", "Messages that it relayed as leader.",
                 counts.relayed_messages);
  metrics.single("tanist_relayed_bytes_total", "The size of the batches that held them.",
                 counts.relayed_bytes);
  metrics.family("tanist_refused_messages_total", "Messages that it refused as leader.");
  for_each_value<wire::PublishStatus>([&](wire::PublishStatus status) {
    if (status != wire::PublishStatus::committed && status != wire::PublishStatus::duplicate)
      metrics.add({{"reason", name_of(status)}}, counts.refused_messages.at(raw(status)));
  });
  metrics.family("tanist_no_room_messages_total",
                 "Those that it refused with no_room to keep a hold, or the limits that were set.");
  metrics.add({{"cause", "hold"}}, counts.refused_for_holds);
  metrics.add({{"cause", "promises"}}, counts.refused_for_promises);
  metrics.family("tanist_handovers_total", "Topics that changed hands; every broker counts them.");
  for_each_value<wire::Cause>([&](wire::Cause cause) {
    metrics.add({{"cause", name_of(cause)}}, counts.handovers.at(raw(cause)));
  });
  metrics.single("tanist_topics", "Topics that exist.", snapshot.stats.topic_count);
  metrics.single("tanist_topics_limit", "The value of --max-topics.", snapshot.max_topics);
  metrics.single("tanist_claims",
                 "Claims of publishers, repliers, durable subscribers and workers.",
                 snapshot.stats.claim_count);
}

void add_delivery(Metrics& metrics, const node::Stats& stats) {
  const delivery::Counts& counts = stats.counts.delivery;
  metrics.single("tanist_delivered_messages_total", "Messages that it sent to subscriptions.",
                 counts.messages);
  metrics.single("tanist_delivered_bytes_total", "The size of the batches that held them.",
                 counts.bytes);
  metrics.family("tanist_skipped_messages_total", "Messages that it told a subscription to skip.");
  for_each_value<wire::SkipCause>([&](wire::SkipCause cause) {
    metrics.add({{"reason", name_of(cause)}}, counts.skipped.at(raw(cause)));
  });
  metrics.single("tanist_rewinds_total",
                 "Positions that it moved back, as the history had gone back.", counts.rewinds);
  metrics.single("tanist_warm_connections", "Clients that are connected in case it is elected.",
                 stats.warm_connections);
  metrics.single("tanist_subscriptions", "Subscriptions that it serves.", stats.subscriptions);
  metrics.single("tanist_subscriber_lag_messages",
                 "Committed messages that its subscriptions have yet to receive.", stats.lag.total);
  metrics.single("tanist_subscriber_max_lag_messages", "The most of those for one subscription.",
                 stats.lag.most);
}

void add_durables(Metrics& metrics, const node::DurableLags& durables) {
  metrics.single("tanist_durables", "On the leader: durable subscriptions.", durables.count);
  metrics.single("tanist_durables_lag_messages", "Messages that they have not acknowledged.",
                 durables.messages);
  metrics.single("tanist_durables_max_lag_seconds", "The age of the oldest of those that is kept.",
                 in_seconds(durables.longest));
  if (durables.listed.empty()) return;

  const auto per_durable = [&](const char* name, const char* help, auto value_of) {
    metrics.family(name, help);
    for (const wire::DurableReport& durable : durables.listed) {
      metrics.add({{"durable", durable.id.name}, {"pattern", durable.id.pattern}},
                  value_of(durable));
    }
  };
  per_durable("tanist_durable_lag_messages", "Messages that it has not acknowledged.",
              [](const auto& durable) { return durable.lag; });
  per_durable("tanist_durable_lag_seconds", "The age of the oldest of those that is kept.",
              [](const auto& durable) { return in_seconds(durable.details->lag_time); });
  per_durable("tanist_durable_lost_messages", "Those that are no longer kept.",
              [](const auto& durable) { return durable.details->lost; });
  per_durable("tanist_durable_fill_ratio",
              "How much of the nearest limit they fill. At 1 it loses some, or rejects publishers.",
              [](const auto& durable) { return fill_of(*durable.details); });
  per_durable("tanist_durable_connected", "1 while it has a live subscriber.",
              [](const auto& durable) { return durable.live_claims > 0; });
  per_durable("tanist_durable_holds", "1 if what it has not acknowledged is never trimmed.",
              [](const auto& durable) { return durable.details->holds; });
}

void add_groups(Metrics& metrics, const node::GroupStats& groups) {
  metrics.single("tanist_groups", "On the leader: groups of workers.", groups.count);
  if (groups.listed.empty()) return;

  const auto per_group = [&](const char* name, const char* help, auto value_of) {
    metrics.family(name, help);
    for (const wire::GroupReport& group : groups.listed)
      metrics.add({{"group", group.id.name}, {"pattern", group.id.pattern}},
                  std::invoke(value_of, group));
  };
  using Group = wire::GroupReport;
  per_group("tanist_group_workers", "Its live workers.", &Group::workers);
  per_group("tanist_group_waiting_jobs", "Jobs that wait for a worker or their key.",
            &Group::waiting);
  per_group("tanist_group_running_jobs", "Jobs that a worker has begun.", &Group::running);
  per_group("tanist_group_retrying_jobs", "Jobs that wait for a back-off.", &Group::retrying);
  per_group("tanist_group_dead_jobs", "Dead jobs that a redrive would run again.", &Group::dead);
  per_group("tanist_group_done_jobs_total", "Jobs that it has finished.", &Group::done);
  per_group("tanist_group_oldest_job_seconds", "The age of the oldest that is not done or dead.",
            [](const Group& group) { return in_seconds(group.oldest); });
  per_group("tanist_group_fill_ratio",
            "How much of the nearest limit it holds. At 1, publishers are rejected.",
            [](const Group& group) { return fill_of(group); });
}

void add_history(Metrics& metrics, const node::Stats& stats) {
  const node::HistoryStats& history = stats.history;
  metrics.single("tanist_history_bytes", "What topics keep, as their limits count it.",
                 history.bytes);
  metrics.single("tanist_history_budget_bytes", "What they may keep: half of --disk-budget.",
                 history.budget_bytes);
  metrics.single("tanist_history_promised_bytes",
                 "On the leader: the part that is held, or whose topics have limits set.",
                 history.room.promised.bytes);
  metrics.single("tanist_history_cut_messages_total",
                 "Messages that it trimmed as leader for want of room, within their limits.",
                 stats.counts.cut_messages);
  metrics.single("tanist_history_runs", "Stretches of one topic's messages in its packs.",
                 history.runs);
  metrics.single("tanist_history_index_rebuilds_total",
                 "Packs whose index was missing or damaged, and was made again.",
                 history.index_rebuilds);
}

void add_backups(Metrics& metrics, const node::BackupCounts& counts) {
  metrics.single("tanist_backup_images_total", "Images of its state that it made for backups.",
                 counts.images);
  metrics.single("tanist_backup_batches_total", "Batches that it sent to backups.", counts.batches);
  metrics.single("tanist_backup_bytes_total", "What it sent of those images and batches.",
                 counts.bytes);
}

void add_clients(Metrics& metrics, const Snapshot& snapshot) {
  metrics.single("tanist_clients", "Clients that it serves.", snapshot.stats.clients);
  metrics.single("tanist_clients_limit", "The value of --max-sessions.", snapshot.max_clients);
  metrics.single("tanist_connections", "Connections to it, from clients and brokers.",
                 snapshot.connections);
  metrics.single(
      "tanist_client_connections_limit",
      "The connections from clients that --max-sessions and its limit of open files allow.",
      snapshot.max_client_connections);
  metrics.family("tanist_idle_connections_closed_total",
                 "Connections that it closed, as they said no hello or stayed after a farewell.");
  metrics.add({{"reason", "timeout"}}, snapshot.counts.timed_out_connections);
  metrics.add({{"reason", "no_room"}}, snapshot.counts.evicted_connections);
  metrics.family("tanist_refusals_total",
                 "Claims, subscriptions, queries and requests that it refused.");
  for_each_value<wire::RefusalCode>([&](wire::RefusalCode code) {
    metrics.add({{"reason", name_of(code)}}, snapshot.counts.refusals.at(raw(code)));
  });
  metrics.single("tanist_permissions_checksum", "Of the permissions in force; equal if they are.",
                 snapshot.permissions.checksum);
  metrics.single("tanist_permissions_file_broken", "1 while --permissions cannot be used.",
                 snapshot.permissions.file_is_broken);
  metrics.single("tanist_dropped_connections_total",
                 "Connections that it ended for a fault, an unknown key or a limit.",
                 snapshot.counts.dropped_connections);
}

void add_resources(Metrics& metrics, const Snapshot& snapshot) {
  const node::Stats& stats = snapshot.stats;
  metrics.family("tanist_memory_pool_bytes", "What each pool of memory holds.");
  for (const node::Pool& pool : stats.pools) metrics.add({{"pool", pool.name}}, pool.bytes);
  metrics.family("tanist_memory_pool_limit_bytes", "Where each pool begins to push back.");
  for (const node::Pool& pool : stats.pools) metrics.add({{"pool", pool.name}}, pool.limit_bytes);

  metrics.histogram("tanist_sync_duration_seconds",
                    "How long a write to the log took, with its sync.", SyncTimes::bounds,
                    snapshot.counts.syncs.counts, snapshot.counts.syncs.sum);
  metrics.single("tanist_disk_used_bytes", "The size of the data folder.",
                 snapshot.disk.used_bytes);
  metrics.single("tanist_disk_budget_bytes", "The value of --disk-budget.",
                 snapshot.disk.budget_bytes);
  metrics.single("tanist_disk_free_bytes", "Room on the data folder's file system.",
                 snapshot.disk.free_bytes);
  metrics.single("tanist_disk_full", "1 while that is below --min-free.", !stats.health.has_room);
  metrics.single("tanist_disk_stalled", "1 while a write has been under way for over a second.",
                 !stats.health.disk_responds);
}

void add_process(Metrics& metrics, const Snapshot& snapshot) {
  metrics.family("tanist_info", "Always 1; the labels say which broker and which program this is.");
  metrics.add(
      {{"broker", std::to_string(raw(snapshot.id))}, {"version", std::string(built_in::version)}},
      1);
  metrics.single("tanist_log_lines_omitted_total", "Log lines that the rate limit left out.",
                 omitted_log_lines());
  metrics.add_process();
}

}  // namespace

std::string render_metrics(const Snapshot& snapshot) {
  Metrics metrics;
  add_process(metrics, snapshot);
  add_replication(metrics, snapshot);
  // Before it has a log, zeros would read as facts, such as that its disk has no room.
  if (snapshot.stats.role != node::Role::starting) {
    add_members(metrics, snapshot.stats.configuration);
    add_publishing(metrics, snapshot);
    add_delivery(metrics, snapshot.stats);
    add_durables(metrics, snapshot.stats.durables);
    add_groups(metrics, snapshot.stats.groups);
    add_history(metrics, snapshot.stats);
    add_backups(metrics, snapshot.stats.counts.backups);
    add_clients(metrics, snapshot);
    add_resources(metrics, snapshot);
  }
  return metrics.text();
}

}  // namespace tanist::monitoring
