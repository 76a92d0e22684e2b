#include "broker/node/query_service.hpp"

#include "coordination/base/overloaded.hpp"

namespace tanist::node {
namespace {

/// A listing holds names against a key's patterns so many times, and then lets others have a turn.
constexpr std::size_t matches_per_turn = 5000;

/// A page of groups looks at about so many topics.
constexpr std::size_t steps_per_page = 20'000;

Result<> check_allowed(const Rights& rights, const wire::Question& question) {
  return std::visit(
      Overloaded{
          [&](const wire::AskOwners& ask) { return rights.check_see(ask.topic); },
          [&](const wire::AskTopic& ask) { return rights.check_see(ask.topic); },
          [&](const wire::AskSurvey&) { return rights.check_administer("#"); },
          [&](const wire::AskStepDown&) { return rights.check_administer("#"); },
          [&](const wire::AskImage&) { return rights.check_administer("#"); },
          [&](const wire::AskImagePart&) { return rights.check_administer("#"); },
          [&](const wire::AskBlocks&) { return rights.check_administer("#"); },
          [](const auto&) { return Result<>(); },  // Listings leave out what may not be seen.
      },
      question);
}

}  // namespace

/// The log lags behind a relayed topic.
wire::TopicsReport QueryService::with_relays(wire::TopicsReport page) const {
  for (wire::TopicReport& topic : page.topics) {
    if (topic.relayed) topic.first = topic.end = relays.end_of(topic.topic);
  }
  return page;
}

/// A client's listings fill one page at a time, which bounds their memory.
std::optional<wire::TopicsReport> QueryService::list_topics(Session& session, HandleId query,
                                                            std::string& after,
                                                            topics::ListingFilter filter) const {
  if (!session.listing) session.listing = {query, {}};
  auto& [filler, page] = *session.listing;
  filter.max_looks = std::min(filter.max_looks, config.limits.slice_topics);
  if (filler != query || !report_topics(state, after, config.limits.retention, filter, page))
    return std::nullopt;
  return with_relays(std::exchange(session.listing, std::nullopt)->second);
}

std::optional<wire::DurablesReport> QueryService::durables(
    std::string& after, const topics::ListingFilter& filter) const {
  std::optional<wire::DurablesReport> page = report_durables(state, after, filter);
  if (!page) return page;
  for (wire::DurableReport& durable : page->durables) {
    history::BacklogCount count(durable.id);
    std::size_t steps = SIZE_MAX;
    count.advance(backlog_sources(), steps);
    durable = count.report();
  }
  return page;
}

std::optional<wire::GroupsReport> QueryService::groups(std::string& after,
                                                       const topics::ListingFilter& filter) const {
  const topics::Metadata::Groups& groups = state.metadata().groups();
  wire::GroupsReport page;
  std::size_t spent = 0;
  auto next = groups.upper_bound(after);
  for (std::size_t looks = 0;
       next != groups.end() && looks < filter.max_looks && spent < steps_per_page;
       ++looks, ++next) {
    after = next->first;
    if (!filter.shows(next->second.id().pattern)) continue;
    history::BacklogCount count(next->second.id());
    std::size_t steps = SIZE_MAX;
    count.advance(backlog_sources(), steps);
    spent += SIZE_MAX - steps;
    page.groups.push_back(*count.group_report());
  }
  if (page.groups.empty() && next != groups.end()) return std::nullopt;
  return page;
}

wire::PatternLimitsReport QueryService::pattern_limits(const Rights& rights) const {
  wire::PatternLimitsReport report{state.metadata().pattern_limits().all()};
  std::erase_if(report.patterns, [&](const auto& one) { return !rights.may_see(one.pattern); });
  return report;
}

bool QueryService::answer(Session& session, wire::Query& query, Instant now) {
  const auto reply = [&](wire::Reply said) {
    out.push_back({*session.connection, std::move(said)});
  };
  bool is_done = true;
  const auto report = [&](std::optional<wire::Report> made) {
    is_done = made.has_value();
    if (made) reply(wire::Answer{query.query, std::move(*made)});
  };
  const Rights& rights = *session.rights;
  if (const Result<> allowed = check_allowed(rights, query.question); !allowed) {
    reply(wire::refusal_of(query.query, allowed.error()));
    return true;
  }
  const topics::ListingFilter filter{
      [&](std::string_view pattern) { return rights.may_see(pattern); },
      matches_per_turn / (rights.patterns() + 1)};
  const wire::Retention& defaults = config.limits.retention;
  std::visit(
      Overloaded{
          [&](const wire::AskStatus&) { report(status(rights)); },
          [&](const wire::AskOwners& ask) { report(report_owners(state, ask.topic)); },
          [&](wire::AskTopics& ask) {
            report(list_topics(session, query.query, ask.after, filter));
          },
          [&](const wire::AskTopic& ask) {
            report(with_relays(wire::TopicsReport{{report_topic(state, ask.topic, defaults)}}));
          },
          [&](wire::AskDurables& ask) { report(durables(ask.after, filter)); },
          [&](wire::AskGroups& ask) { report(groups(ask.after, filter)); },
          [&](const wire::AskPatternLimits&) { report(pattern_limits(rights)); },
          [&](const wire::AskSurvey& ask) {
            surveys.begin(session, query.query,
                          now + std::clamp(ask.time, Duration::zero(), wire::longest_survey));
          },
          [&](const wire::AskStepDown& ask) {
            const Result<> begun =
                ask.epoch == leader.epoch() ? leader.transfer_leadership() : Result<>();
            begun ? report(wire::Done{}) : reply(wire::refusal_of(query.query, begun.error()));
          },
          [&](const wire::AskImage& ask) {
            const auto first = backups.answer(*session.connection, ask, now);
            first ? report(*first) : reply(wire::refusal_of(query.query, first.error()));
          },
          [&](const wire::AskImagePart& ask) {
            report(backups.answer(*session.connection, ask, now));
          },
          [&](const wire::AskBlocks& ask) { report(backups.answer(ask)); },
          [](const auto&) {},  // Those that change the state never come here.
      },
      query.question);
  return is_done;
}

}  // namespace tanist::node
