#include "broker/node/reader_warnings.hpp"

#include <fmt/format.h>

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"

namespace tanist::node {
namespace {

using enum wire::Severity;

/// A reader that is fresher than this keeps up, however small its topic's limit is.
constexpr Duration least_delay = 2s;

std::uint32_t percent_of(std::uint32_t fill) { return fill / (wire::DurableDetails::whole / 100); }

std::string name_of(const wire::DurableReport& durable) {
  return fmt::format("The durable subscription {} on {}", quote(durable.id.name),
                     quote(durable.id.pattern));
}

std::string name_of(const wire::GroupReport& group) { return "The group " + quote(group.id.name); }

/// A follower names itself, since its warnings are shown among the leader's.
std::string name_of(const delivery::SubscriberReport& subscriber, const Stats& stats) {
  return fmt::format("The subscriber {} on {}{}", quote(subscriber.client),
                     quote(subscriber.pattern),
                     stats.leads() ? "" : fmt::format(" at broker {}", stats.id));
}

std::uint64_t open_jobs(const wire::GroupReport& group) {
  return group.waiting + group.running + group.retrying;
}

/// A sentence to end a remedy with, or nothing if no hold is behind.
std::string point_to_longest_backlog(const Stats& stats) {
  std::pair<std::uint64_t, std::string> longest;
  for (const wire::DurableReport& durable : stats.durables.listed) {
    if (durable.details->holds)
      longest = std::max(longest, {durable.lag - durable.details->lost, name_of(durable)});
  }
  for (const wire::GroupReport& group : stats.groups.listed)
    longest = std::max(longest, {open_jobs(group), name_of(group)});
  const auto& [count, who] = longest;
  return count == 0 ? ""
                    : fmt::format(" {} has the longest backlog of the holds, with {}.", who,
                                  count_of(count, "message"));
}

const char* nearest_limit(const history::Room& room) {
  return room.is_fuller_in_batches() ? "--max-batches" : "--disk-budget";
}

void check_history_budget(const Stats& stats, Warnings& out) {
  const history::Room& room = stats.history.room;
  if (room.fill() <= 0.75) return;
  out.push_back(
      {room.is_all_promised() ? critical : warning, "history_budget",
       fmt::format("Holds, and topics with limits of their own, take {}% of the {} for history",
                   static_cast<int>(std::min(room.fill(), 1.0) * 100),
                   room.is_fuller_in_batches() ? "batches that are allowed" : "room"),
       "At 100%, their publishers are rejected.",
       fmt::format("Have what is held read or released, lower the limits that were "
                   "set, or raise {}.{}",
                   nearest_limit(room), point_to_longest_backlog(stats))});
}

/// `kind` begins the code, and `who` the sentence.
void check_reader(const Stats& stats, const std::string& kind, const std::string& who,
                  std::uint64_t lag, const wire::DurableDetails& backlog, const char* advice,
                  Warnings& out) {
  const std::string remedy =
      fmt::format("{}, or keep more with 'tanist topic set'{}.", advice,
                  backlog.holds ? fmt::format(" or {}", nearest_limit(stats.history.room)) : "");
  if (backlog.lost > 0) {
    out.push_back({critical, kind + "_lost",
                   fmt::format("{} has lost {}", who, count_of(backlog.lost, "message")),
                   "They were trimmed before it read them, and more may follow.", remedy});
    return;
  }
  if (backlog.fill < Stats::near_limit || backlog.lag_time < least_delay) return;
  const bool rejects = backlog.holds && backlog.fill >= wire::DurableDetails::whole;
  out.push_back({rejects ? critical : warning, kind + "_near_limit",
                 fmt::format("{} is {} behind, which is {}% of a limit", who,
                             count_of(lag, "message"), percent_of(backlog.fill)),
                 backlog.holds ? "It holds them, so at 100% publishers are rejected."
                               : "Beyond 100%, it loses messages.",
                 remedy});
}

const char* advice_on(const wire::DurableReport& durable) {
  if (durable.id.pattern == mqtt_journal_topic) return "See that an MQTT gateway runs";
  return durable.live_claims > 0 ? "Make its subscriber faster"
                                 : "Start its subscriber, delete it if it is not needed";
}

void check_durables(const Stats& stats, Warnings& out) {
  for (const wire::DurableReport& durable : stats.durables.listed) {
    // Without room every hold is full, however little it holds, and `history_budget` says why.
    if (stats.history.room.is_all_promised() && durable.details->holds &&
        durable.details->lost == 0)
      continue;
    check_reader(stats, "durable", name_of(durable), durable.lag, *durable.details,
                 advice_on(durable), out);
  }
}

void check_subscribers(const Stats& stats, Warnings& out) {
  for (const delivery::SubscriberReport& one : stats.lag.listed) {
    check_reader(stats, "subscriber", name_of(one, stats), one.lag, one.backlog,
                 "See whether it is stuck or slow", out);
  }
  for (const delivery::SubscriberReport& one : stats.timed_out) {
    out.push_back(
        {warning, "subscriber_timed_out",
         one.backlog.lost > 0 ? fmt::format("{} lost {}, and then timed out", name_of(one, stats),
                                            count_of(one.backlog.lost, "message"))
                              : fmt::format("{} timed out at {}% of a limit", name_of(one, stats),
                                            percent_of(one.backlog.fill)),
         "It misses whatever is trimmed before it returns.",
         fmt::format("See whether it is stuck. This warning ends by itself after {} minutes.",
                     Stats::timed_out_shown_for.count())});
  }
}

void check_groups(const Stats& stats, Warnings& out) {
  for (const wire::GroupReport& group : stats.groups.listed) {
    const std::string who = name_of(group);
    const wire::DurableDetails backlog{.holds = true, .lag_time = group.oldest, .fill = group.fill};
    if (!stats.history.room.is_all_promised()) {
      check_reader(stats, "group", who, open_jobs(group), backlog,
                   group.workers > 0 ? "Add workers" : "Start a worker", out);
    }
    if (group.dead == 0) continue;
    out.push_back({warning, "dead_letters",
                   fmt::format("{} has {}", who, count_of(group.dead, "dead letter")),
                   "Those jobs have failed for good, and nobody will run them.",
                   fmt::format("Read why with 'tanist history --json' in the topic {}, and then "
                               "use 'tanist group redrive GROUP'.",
                               quote(group.settings.dead_letter))});
  }
}

}  // namespace

void check_readers(const Stats& stats, Warnings& out) {
  for (const auto check : {check_history_budget, check_durables, check_subscribers, check_groups})
    check(stats, out);
}

}  // namespace tanist::node
