#include "broker/node/stats_collector.hpp"

#include <set>

#include "broker/topics/reports.hpp"
#include "coordination/base/names.hpp"

namespace tanist::node {
namespace {

/// Of elections, and of handovers. Beyond it the oldest is forgotten.
constexpr std::size_t max_events = 32;
constexpr std::size_t max_listed_topics = 100;
constexpr std::size_t max_listed_claims = 8;

/// Under traffic a follower is never quite level with its leader.
constexpr Duration allowed_delay = 2s;
constexpr Duration allowed_delay_for_readers = 1s;

void remember(std::deque<Event>& events, Event event) {
  if (events.size() == max_events) events.pop_front();
  events.push_back(std::move(event));
}

/// A lone publisher that comes and goes in good order is no news, unless it ends an outage.
bool is_routine(std::span<const wire::Handover> handovers) {
  const auto is_orderly_end = [](const wire::Handover& handover) {
    return handover.owner.empty() && handover.cause == wire::Cause::closed;
  };
  if (!handovers.back().previous.empty()) return is_orderly_end(handovers.back());
  return handovers.size() == 1 || is_orderly_end(handovers[handovers.size() - 2]);
}

TopicSummary summarise(const topics::State& state, std::string_view name) {
  const topics::Metadata& metadata = state.metadata();
  const topics::Topic& topic = metadata.topic_named(name);
  return {.name = std::string(name),
          .end = topic.end,
          .bytes = state.history_of(name).bytes(),
          .shared = topic.is_shared(),
          .owner = metadata.owner_name(topic),
          .claims = topics::report_claims(metadata, topic, max_listed_claims),
          .claim_count = topic.ranking.size()};
}

/// One that has restarted, or writes a snapshot, has several claims on the journal.
GatewayStats list_gateways(const topics::Metadata& metadata, const topics::Topic& journal) {
  GatewayStats gateways{journal.ranking.size()};
  for (wire::ClaimReport& claim :
       topics::report_claims(metadata, journal, GatewayStats::max_listed)) {
    const auto same =
        std::ranges::find(gateways.listed, claim.publisher, &wire::ClaimReport::publisher);
    if (same == gateways.listed.end()) {
      gateways.listed.push_back(std::move(claim));
    } else {
      same->live = same->live || claim.live;
      --gateways.count;
    }
  }
  return gateways;
}

}  // namespace

std::optional<HandedOver> StatsCollector::on_applied(const topics::Change& change) {
  if (!has_ever_caught_up_) return std::nullopt;
  counts_.committed_messages += change.messages;
  counts_.committed_batches += change.messages > 0 ? 1U : 0U;
  counts_.committed_bytes += change.bytes;

  const std::string* name = change.reranked_topic();
  if (name == nullptr) return std::nullopt;
  const topics::Topic& topic = state_.metadata().topic_named(*name);
  if (topic.fencing_token != state_.applied() || is_routine(topic.handovers)) return std::nullopt;
  HandedOver news{*name, topic.handovers.back()};
  ++counts_.handovers.at(raw(news.handover.cause));
  remember(handovers_, {wall_time_, news});
  return news;
}

void StatsCollector::on_settled() {
  follow_leadership();
  follow_progress();
}

void StatsCollector::follow_leadership() {
  const std::optional<BrokerId> leader = replica_.leader();
  const bool is_new_epoch = leader && replica_.epoch() > epoch_;
  if (leader == leader_ && !is_new_epoch) return;
  if (leader_) {
    remember(elections_, {wall_time_, LeaderLost{epoch_, *leader_}});
    lost_at_ = now_;
  }
  if (is_new_epoch) {
    epoch_ = replica_.epoch();
    ++counts_.elections;
    const auto leaderless = lost_at_ ? std::optional(now_ - *lost_at_) : std::nullopt;
    remember(elections_, {wall_time_, Elected{epoch_, *leader, leaderless}});
  } else if (leader && !elections_.empty() &&
             std::holds_alternative<LeaderLost>(elections_.back().what)) {
    elections_.pop_back();  // The same leader is heard again, so it was not lost after all.
  }
  leader_ = leader;
  goal_.reset();
  current_at_.reset();
}

void StatsCollector::follow_progress() {
  if (!leader_ || replica_.leader_commit() == Index{0}) return;
  if (!goal_) goal_ = {replica_.leader_commit(), now_};
  // A new leader learns how far the log is committed only with an entry of its own epoch.
  if (std::min(state_.applied(), log_.synced()) < goal_->commit ||
      log_.catalog().position_at(state_.applied()).epoch != replica_.epoch())
    return;
  last_current_at_ = current_at_ = std::exchange(goal_, std::nullopt)->set_at;
  has_ever_caught_up_ = has_ever_caught_up_ || is_caught_up();
}

bool StatsCollector::is_caught_up() const {
  return current_at_ && now_ - *current_at_ < allowed_delay;
}

bool StatsCollector::is_current() const {
  return last_current_at_ && now_ - *last_current_at_ < allowed_delay_for_readers;
}

std::vector<TopicSummary> StatsCollector::list_topics() const {
  const topics::Metadata::Topics& topics = state_.metadata().topics();
  std::set<std::string_view> names;
  for (const Event& event : handovers_) {
    const std::string& topic = std::get<HandedOver>(event.what).topic;
    if (topics.contains(topic)) names.insert(topic);
  }
  for (auto next = topics.begin(); next != topics.end() && names.size() < max_listed_topics; ++next)
    names.insert(next->first);
  std::vector<TopicSummary> list;
  list.reserve(names.size());
  for (const std::string_view name : names) list.push_back(summarise(state_, name));
  return list;
}

void StatsCollector::describe(Stats& stats) const {
  const topics::Metadata& metadata = state_.metadata();
  const topics::Topic& journal = metadata.topic_named(mqtt_journal_topic);
  stats.topic_count = metadata.topics().size();
  stats.claim_count = metadata.claims().size();
  stats.gateways = list_gateways(metadata, journal);
  stats.counts = counts_;
}

void StatsCollector::add_lists(Stats& stats) const {
  stats.topics = list_topics();
  stats.events.assign(elections_.begin(), elections_.end());
  stats.events.insert(stats.events.end(), handovers_.begin(), handovers_.end());
  std::ranges::stable_sort(stats.events, {}, &Event::at);
}

}  // namespace tanist::node
