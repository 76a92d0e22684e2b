#include "broker/server/monitoring/status.hpp"

#include "broker/node/stats_warnings.hpp"
#include "broker/server/monitoring/built_in.hpp"
#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/records.hpp"

namespace tanist::monitoring {
namespace {

/// Rises when a field goes or changes its meaning, and not when one is added.
constexpr int status_version = 1;

Json describe_broker(const node::Stats& stats, BrokerId id, const BrokerAddresses& where) {
  const auto view = std::ranges::find(stats.brokers, id,
                                      [](const node::BrokerView& one) { return one.report.id; });
  const bool is_seen = view != stats.brokers.end();
  const wire::BrokerReport report = is_seen ? view->report : wire::BrokerReport{};
  const wire::BrokerDetails details = report.details.value_or(wire::BrokerDetails{});
  const auto if_seen = [&](const Json& value) { return is_seen ? value : Json(); };
  const auto if_led = [&](const Json& value) { return stats.leads() ? if_seen(value) : Json(); };
  return {{"id", id},
          {"endpoint", or_null(where.endpoint)},
          {"http", or_null(where.http)},
          {"role", if_led(name_of(report.role))},
          {"lag", if_led(report.lag)},
          {"caught_up", if_led(details.is_caught_up)},
          {"answers", if_seen(report.role != wire::BrokerRole::down)},
          {"version", or_null(details.version)},
          {"voter", if_seen(details.is_voter)},
          {"joining", if_seen(details.is_joining)}};
}

Json list_brokers(const Snapshot& snapshot) {
  Json brokers = Json::array();
  for (const auto& [id, where] : snapshot.brokers)
    brokers.push_back(describe_broker(snapshot.stats, id, where));
  return brokers;
}

Json list_gateways(const node::GatewayStats& gateways) {
  Json list = Json::array();
  for (const wire::ClaimReport& claim : gateways.listed)
    list.push_back({{"gateway", claim.publisher}, {"live", claim.live}});
  return list;
}

Json render(const node::Counts& counts) {
  return {{"committed_messages", counts.committed_messages},
          {"committed_bytes", counts.committed_bytes},
          {"standby_messages", counts.refused_messages.at(raw(wire::PublishStatus::standby))},
          {"delivered_messages", counts.delivery.messages},
          {"delivered_bytes", counts.delivery.bytes},
          {"relayed_messages", counts.relayed_messages}};
}

Json slowest_subscription(const node::Stats& stats) {
  if (stats.lag.most == 0) return {};
  return {{"client", or_null(stats.slowest_client)},
          {"pattern", stats.lag.pattern},
          {"lag", stats.lag.most}};
}

}  // namespace

Json render_status(const Snapshot& snapshot) {
  const node::Stats& stats = snapshot.stats;
  const std::optional<std::string> reason = why_unready(snapshot);
  const bool has_cluster = snapshot.cluster != ClusterId{};
  return {
      {"version", status_version},
      {"cluster", has_cluster ? Json(fmt::format("{:016x}", snapshot.cluster)) : Json()},
      {"id", snapshot.id},
      {"time_ms", unix_ms(snapshot.wall_time)},
      {"started_ms", unix_ms(snapshot.started_at)},
      {"release", built_in::version},
      {"warnings", list_of(node::warnings_of(stats))},
      {"role", name_of(stats.role)},
      {"ready", !reason},
      {"reason", or_null(reason.value_or(""))},
      {"epoch", stats.epoch},
      {"leader", stats.leader ? Json(*stats.leader) : Json()},
      {"level", stats.role == node::Role::starting ? Json() : Json(stats.configuration.level)},
      {"applied", stats.applied},
      {"zookeeper_connected", stats.health.has_zookeeper},
      {"brokers", list_brokers(snapshot)},
      {"clients", stats.clients},
      {"subscriptions", stats.subscriptions},
      {"slowest_subscription", slowest_subscription(stats)},
      {"totals", render(stats.counts)},
      {"disk",
       {{"used_bytes", snapshot.disk.used_bytes},
        {"free_bytes", snapshot.disk.free_bytes},
        {"budget_bytes", snapshot.disk.budget_bytes},
        {"full", !stats.health.has_room},
        {"stalled", !stats.health.disk_responds}}},
      {"history", {{"bytes", stats.history.bytes}, {"copied_bytes", stats.history.copied_bytes}}},
      {"topics", list_of(stats.topics)},
      {"topics_omitted", stats.topic_count - stats.topics.size()},
      {"durables", list_of(stats.durables.listed)},
      {"durables_omitted", stats.durables.count - stats.durables.listed.size()},
      {"subscribers", list_of(stats.lag.listed)},
      {"groups", list_of(stats.groups.listed)},
      {"groups_omitted", stats.groups.count - stats.groups.listed.size()},
      {"gateways", list_gateways(stats.gateways)},
      {"gateways_omitted", stats.gateways.count - stats.gateways.listed.size()},
      {"events", list_of(stats.events)},
      {"incidents", list_of(stats.incidents)}};
}

}  // namespace tanist::monitoring
