#include "broker/node/stats_warnings.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "broker/node/reader_warnings.hpp"
#include "coordination/base/text.hpp"

namespace tanist::node {
namespace {

using enum wire::Severity;
using Ids = std::vector<BrokerId>;

constexpr Duration longest_election = 5s;

/// Of one code. The last then says how many more there are.
constexpr std::size_t max_alike = 3;

constexpr const char* all_has_stopped =
    "Nothing is published or delivered. What was committed stays on the brokers' disks.";

Ids brokers_where(const Stats& stats, const auto& test) {
  Ids ids;
  for (const BrokerView& broker : stats.brokers) {
    if (test(broker)) ids.push_back(broker.report.id);
  }
  return ids;
}

Ids with_role(const Stats& stats, wire::BrokerRole role, bool are_voters) {
  return brokers_where(stats, [&](const BrokerView& broker) {
    return broker.report.role == role && broker.report.details->is_voter == are_voters;
  });
}

Ids lacking(const Stats& stats, bool wire::Health::*part) {
  return brokers_where(
      stats, [part](const BrokerView& broker) { return broker.health && !(*broker.health.*part); });
}

/// Such as "Broker 2 is" or "Brokers 1, 2 and 3 are".
std::string subject(const Ids& ids, const char* one, const char* many) {
  if (ids.size() == 1) return fmt::format("Broker {} {}", ids.front(), one);
  return fmt::format("Brokers {} and {} {}", fmt::join(ids.begin(), ids.end() - 1, ", "),
                     ids.back(), many);
}

bool is_nearly(std::uint64_t used, std::uint64_t limit) { return used >= limit - limit / 10; }

wire::Warning explain_no_leader(const Stats& stats) {
  const wire::Configuration& members = stats.configuration;
  const Ids down = with_role(stats, wire::BrokerRole::down, true);
  const Ids recovering = with_role(stats, wire::BrokerRole::recovering, true);
  if (members.voters.size() - down.size() < members.majority()) {
    return {critical, "no_majority",
            fmt::format("{} down or cut off, so there is no leader: that takes {} of the {} voters",
                        subject(down, "is", "are"), members.majority(), members.voters.size()),
            all_has_stopped,
            "Start them again, or mend the network. Only if their data is gone for good, use "
            "'tanistd declare-survivor'."};
  }
  if (stats.readiness == Readiness::stalled) {
    return {critical, "leader_stalled",
            fmt::format("Broker {} gets its messages onto no majority of the disks", stats.id),
            all_has_stopped, "Check the brokers' disks, and the links between them."};
  }
  if (!stats.leads() && !stats.health.has_zookeeper) {
    return {critical, "no_zookeeper", "There is no leader, and none is elected without ZooKeeper",
            all_has_stopped, "Start ZooKeeper, or mend the network to it."};
  }
  if (stats.leaderless_for < longest_election) {
    return {warning, "electing", "The brokers are electing a leader",
            "Publishers and subscribers wait meanwhile.", "Wait a moment."};
  }
  return {critical, "no_leader",
          recovering.empty() ? "The brokers answer, but have elected no leader"
                             : subject(recovering, "has", "have") +
                                   " lost data and cannot vote, so there is no leader",
          all_has_stopped,
          "Start every voter, and read their logs: one that has lost data does not vote. If a "
          "majority has, use 'tanistd declare-survivor'."};
}

void check_voters(const Stats& stats, Warnings& out) {
  const Ids down = with_role(stats, wire::BrokerRole::down, true);
  const Ids recovering = with_role(stats, wire::BrokerRole::recovering, true);
  const std::size_t sound = stats.configuration.voters.size() - down.size() - recovering.size();
  const std::size_t spare = sound - std::min(sound, stats.configuration.majority());
  const std::string risk =
      spare == 0 ? "One more failure can stop the cluster."
                 : fmt::format("The cluster survives only {}.", count_of(spare, "more failure"));
  if (!down.empty()) {
    out.push_back({warning, "broker_down", subject(down, "is", "are") + " down", risk,
                   "Start what is down. Replace a broker that is gone for good, with 'tanist "
                   "brokers add' and 'tanist brokers remove'."});
  }
  if (!recovering.empty()) {
    out.push_back({warning, "broker_recovering",
                   subject(recovering, "is", "are") + " still copying data from the others", risk,
                   "Stop no other broker until that is done."});
  }
}

void check_learners(const Stats& stats, Warnings& out) {
  if (const Ids down = with_role(stats, wire::BrokerRole::down, false); !down.empty()) {
    out.push_back({warning, "learner_down",
                   subject(down, "is a learner", "are learners") + ", and down",
                   "A learner has no vote, so only its copy and its readers are affected.",
                   "Start it again, or use 'tanist brokers remove'."});
  }
  const Ids copying = brokers_where(stats, [&](const BrokerView& broker) {
    return stats.leads() && broker.report.role == wire::BrokerRole::learner &&
           !broker.report.details->is_caught_up;
  });
  if (!copying.empty()) {
    out.push_back({notice, "learner_copying",
                   subject(copying, "is", "are") + " copying the history",
                   "A learner serves no readers, and gets no vote, until it has caught up.",
                   "Wait. --copy-rate sets the pace."});
  }
}

void check_zookeeper(const Stats& stats, Warnings& out) {
  const Ids lost = lacking(stats, &wire::Health::has_zookeeper);
  if (lost.empty() || std::ranges::count(out, "no_zookeeper", &wire::Warning::code) > 0) return;
  const bool is_all = brokers_where(stats, [](const BrokerView& broker) {
                        return broker.health.has_value();
                      }) == lost;
  out.push_back(
      {warning, "no_zookeeper",
       is_all ? "ZooKeeper is out of reach" : subject(lost, "has", "have") + " lost ZooKeeper",
       is_all ? "Until it is back, no leader can be elected, and new clients find none."
              : "A broker without it cannot be elected.",
       "Start ZooKeeper, or mend the network to it. Restart no broker meanwhile."});
}

void check_disks(const Stats& stats, Warnings& out) {
  if (const Ids full = lacking(stats, &wire::Health::has_room); !full.empty()) {
    out.push_back({critical, "disk_full", subject(full, "has a full disk", "have full disks"),
                   "Messages are rejected if that is the leader's, or is needed for a majority.",
                   "Make room there, or lower the topics' limits with 'tanist topic set'."});
  }
  if (const Ids stalled = lacking(stats, &wire::Health::disk_responds); !stalled.empty()) {
    out.push_back(
        {warning, "disk_stalled", subject(stalled, "has a stalled disk", "have stalled disks"),
         "Such a broker helps to commit nothing.", "Check the device, and what else uses it."});
  }
}

void check_members(const Stats& stats, Warnings& out) {
  const wire::Configuration& members = stats.configuration;
  if (members.voters.size() % 2 == 0) {
    out.push_back({notice, "even_voters",
                   fmt::format("The cluster has {} voters", members.voters.size()),
                   "It survives no more failures than with one fewer.",
                   "Add or remove one, with 'tanist brokers'."});
  }
  if (members.level < highest_level) {
    out.push_back({notice, "old_level",
                   fmt::format("The cluster is at level {}, and broker {} supports level {}",
                               members.level, stats.id, highest_level),
                   "The features of the newer level are off.",
                   "Once every broker runs the new version, run 'tanist upgrade'."});
  }
}

void check_limits(const Stats& stats, Warnings& out) {
  const bool lacks_files = stats.max_connections < stats.max_sessions;
  const std::size_t used = lacks_files ? stats.clients : stats.sessions;
  const std::size_t limit = std::min(stats.max_connections, stats.max_sessions);
  if (is_nearly(used, limit)) {
    out.push_back({used >= limit ? critical : warning, "client_limit",
                   fmt::format("Broker {} has {}, and its limit is {}", stats.id,
                               count_of(used, "client"), fmt::group_digits(limit)),
                   "At the limit, new clients are refused.",
                   lacks_files ? "Raise its limit of open files, with ulimit -n or LimitNOFILE=."
                               : "Stop some clients, or raise --max-sessions."});
  }
  if (is_nearly(stats.topic_count, stats.max_topics)) {
    out.push_back(
        {warning, "topic_limit",
         fmt::format("The cluster has {}, and its limit is {}",
                     count_of(stats.topic_count, "topic"), fmt::group_digits(stats.max_topics)),
         "At the limit, no new topic can be made.",
         "Delete some with 'tanist topic delete', or raise --max-topics."});
  }
}

void check_gateways(const Stats& stats, Warnings& out) {
  for (const wire::ClaimReport& gateway : stats.gateways.listed) {
    if (gateway.live) continue;
    out.push_back({warning, "gateway_gone",
                   fmt::format("The MQTT gateway {} has gone", quote(gateway.publisher)),
                   "Its devices are cut off until they connect to another.",
                   "Start it again, unless it has been replaced."});
  }
}

Warnings abridge(const Warnings& all) {
  Warnings kept;
  std::map<std::string, std::size_t> seen;
  for (const wire::Warning& one : all) {
    if (++seen[one.code] > max_alike) continue;
    kept.push_back(one);
    const auto alike =
        static_cast<std::size_t>(std::ranges::count(all, one.code, &wire::Warning::code));
    if (seen[one.code] == max_alike && alike > max_alike)
      kept.back().problem += fmt::format(" (and at least {} more like it)", alike - max_alike);
  }
  return kept;
}

}  // namespace

std::string count_of(std::uint64_t count, const char* noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

Warnings warnings_of(const Stats& stats) {
  Warnings all;
  if (stats.role == Role::starting || stats.readiness == Readiness::not_added) return all;
  if (stats.leader) {
    check_voters(stats, all);
  } else {
    all.push_back(explain_no_leader(stats));
  }
  for (const auto check : {check_zookeeper, check_disks, check_limits, check_readers,
                           check_gateways, check_learners, check_members})
    check(stats, all);
  std::ranges::stable_sort(all, std::greater(), &wire::Warning::severity);
  return abridge(all);
}

}  // namespace tanist::node
