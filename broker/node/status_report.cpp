#include "broker/node/status_report.hpp"

#include "broker/node/stats_warnings.hpp"
#include "coordination/base/names.hpp"

namespace tanist::node {
namespace {

wire::BrokerReport report_without_leading(const Stats& stats, BrokerId id, bool answers) {
  const bool is_voter = stats.configuration.is_voter(id);
  wire::BrokerRole role = is_voter ? wire::BrokerRole::follower : wire::BrokerRole::learner;
  if (id == stats.id && stats.role == Role::recovering) role = wire::BrokerRole::recovering;
  if (!answers) role = wire::BrokerRole::down;
  if (id == stats.leader) role = wire::BrokerRole::leader;
  return {.id = id,
          .role = role,
          .details = wire::BrokerDetails{.is_voter = is_voter,
                                         .is_joining = id == stats.configuration.joining}};
}

}  // namespace

std::vector<BrokerView> view_brokers(const Stats& stats, const BrokerDirectory& directory,
                                     const replication::Leader* leader, Instant now) {
  std::vector<BrokerView> views;
  if (leader != nullptr) {
    for (wire::BrokerReport& report : leader->report()) views.push_back({std::move(report)});
  } else {
    for (const BrokerId id : stats.configuration.members())
      views.push_back({report_without_leading(stats, id, directory.answers(id, now))});
    std::ranges::sort(views, {}, [](const BrokerView& view) { return view.report.id; });
  }
  for (auto& [report, health] : views) {
    report.endpoint = directory.endpoint_of(report.id);
    if (const wire::Offer* offer = directory.offer_of(report.id))
      report.details->version = offer->version;
    if (report.id == stats.id) {
      health = stats.health;
      report.details->subscriptions = stats.subscriptions;
    } else if (leader != nullptr) {
      const auto readers = directory.readers().find(report.id);
      const bool is_up = leader->is_up(report.id);
      if (is_up) health = leader->health_of(report.id);
      report.details->subscriptions =
          is_up && readers != directory.readers().end() ? readers->second.subscriptions : 0;
    }
  }
  return views;
}

wire::StatusReport report_status(Stats stats, const Rights& rights) {
  const auto is_hidden = [&](const auto& one) { return !rights.may_see(one.id.pattern); };
  std::erase_if(stats.durables.listed, is_hidden);
  std::erase_if(stats.groups.listed, is_hidden);
  for (auto* subscribers : {&stats.lag.listed, &stats.timed_out})
    std::erase_if(*subscribers, [&](const auto& one) { return !rights.may_see(one.pattern); });
  if (!rights.may_see(mqtt_journal_topic)) stats.gateways = {};

  wire::StatusReport report{.epoch = stats.epoch,
                            .leader = stats.leader.value_or(BrokerId{}),
                            .level = stats.configuration.level,
                            .warnings = warnings_of(stats),
                            .reporter = stats.id};
  for (BrokerView& view : stats.brokers) {
    // One that has lost its majority keeps its epoch, but leads nobody.
    if (!stats.leader && view.report.role == wire::BrokerRole::leader)
      view.report.role = wire::BrokerRole::follower;
    report.brokers.push_back(std::move(view.report));
  }
  return report;
}

}  // namespace tanist::node
