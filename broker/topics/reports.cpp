#include "broker/topics/reports.hpp"

#include "coordination/base/names.hpp"

namespace tanist::topics {
namespace {

constexpr std::size_t topics_per_page = 1000;

}  // namespace

wire::ClaimReport report_claim(const Claim& claim, const Claim* owner) {
  const bool shared = claim.terms.is_shared();
  return {claim.seniority,      claim.terms.publisher,
          claim.terms.strength, shared,
          claim.live,           claim.live && (shared || &claim == owner)};
}

std::vector<wire::ClaimReport> report_claims(const Metadata& metadata, const Topic& topic,
                                             std::size_t most) {
  const Claim* owner = metadata.owner_of(topic);
  std::vector<wire::ClaimReport> claims;
  for (const ClaimKey key : std::span(topic.ranking).first(std::min(topic.ranking.size(), most)))
    claims.push_back(report_claim(*metadata.find(key), owner));
  return claims;
}

wire::OwnersReport report_owners(const State& state, std::string_view topic) {
  const Topic& named = state.metadata().topic_named(topic);
  wire::OwnersReport report{report_claims(state.metadata(), named)};
  if (!named.handovers.empty()) report.last_handover = named.handovers.back();
  return report;
}

wire::TopicReport report_topic(const State& state, const std::string& topic,
                               const wire::Retention& defaults) {
  const Span span = state.readable_span(topic, defaults);
  const Topic& named = state.metadata().topic_named(topic);
  const History& history = state.history_of(topic);
  wire::TopicDetails details{
      .sources = state.metadata().pattern_limits().sources_of(topic, named.retention),
      .cuts = history.summary().cuts};
  if (span.size() > 0) details.oldest_at = history.summary().oldest.stored_at;
  if (const auto hold = state.metadata().hold_on(topic)) details.held_by = *hold->name;
  return {topic,
          span.first,
          span.end,
          named.live_claims,
          named.is_shared(),
          state.metadata().owner_name(named),
          named.generation,
          history.bytes(),
          state.metadata().limits_of(topic).over(defaults),
          std::move(details),
          named.is_relayed() ? wire::Tagged<2, bool>(true) : std::nullopt};
}

bool report_topics(const State& state, std::string& after, const wire::Retention& defaults,
                   const ListingFilter& filter, wire::TopicsReport& page) {
  const Metadata::Topics& topics = state.metadata().topics();
  auto next = topics.upper_bound(after);
  for (std::size_t looks = 0; next != topics.end() && page.topics.size() < topics_per_page;
       ++looks) {
    if (looks == filter.max_looks) return false;
    after = (next++)->first;
    if (filter.shows(after)) page.topics.push_back(report_topic(state, after, defaults));
  }
  return true;
}

std::optional<wire::DurablesReport> report_durables(const State& state, std::string& after,
                                                    const ListingFilter& filter) {
  const Metadata& metadata = state.metadata();
  wire::DurablesReport report;
  // A wildcard may have to look at every topic, so a page has fewer of those.
  std::size_t work = 0;
  auto next = metadata.durables().upper_bound(DurableId::from_key(after).value_or(DurableId{}));
  for (std::size_t looks = 0;
       next != metadata.durables().end() && looks < filter.max_looks && work < topics_per_page;
       ++looks) {
    const auto& [id, durable] = *next++;
    after = id.key();
    if (!filter.shows(id.pattern)) continue;
    work += has_wildcard(id.pattern) ? 1 + state.histories().size() / 100 : 1;
    report.durables.push_back({id, metadata.owner_name(durable), durable.live_claims, 0});
  }
  if (report.durables.empty() && next != metadata.durables().end()) return std::nullopt;
  return report;
}

}  // namespace tanist::topics
