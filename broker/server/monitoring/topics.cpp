#include "broker/server/monitoring/topics.hpp"

#include <map>

#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/records.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/user_file.hpp"

namespace tanist::monitoring {
namespace {

using node::TopicRow;

constexpr std::size_t max_page_rows = 100;

template <auto Field>
bool is_less(const TopicRow& a, const TopicRow& b) {
  return a.*Field < b.*Field;
}

const std::map<std::string, TopicQuery::Before> orders{
    {"", is_less<&TopicRow::name>},       {"name", is_less<&TopicRow::name>},
    {"owner", is_less<&TopicRow::owner>}, {"publishers", is_less<&TopicRow::live_claims>},
    {"rate", is_less<&TopicRow::rate>},   {"messages", is_less<&TopicRow::messages>},
    {"bytes", is_less<&TopicRow::bytes>}};

Result<std::uint64_t> count_in(const Request& request, const char* name, std::uint64_t fallback) {
  const std::string text = request.parameter(name);
  return text.empty() ? fallback : within(name, parse_count(text));
}

bool contains_in_any_case(std::string_view name, std::string_view part) {
  const auto lower = [](char one) { return one >= 'A' && one <= 'Z' ? one - 'A' + 'a' : one; };
  const auto same = [&](char one, char other) { return lower(one) == lower(other); };
  return part.empty() ||
         std::search(name.begin(), name.end(), part.begin(), part.end(), same) != name.end();
}

Json render_row(const TopicRow& row) {
  return {{"topic", row.name},
          {"owner", or_null(std::string(row.owner))},
          {"standby", or_null(std::string(row.standby))},
          {"publishers", row.live_claims},
          {"shared", row.shared},
          {"relayed", row.relayed},
          {"next_offset", row.end},
          {"messages", row.messages},
          {"bytes", row.bytes},
          {"rate", row.rate ? Json(*row.rate) : Json()}};
}

/// `unit` is how many of the limit's own make one.
Json render_limit(std::optional<std::uint64_t> limit, const std::string& source,
                  std::uint64_t unit = 1) {
  const bool is_limited = limit && *limit != wire::Retention::unlimited;
  return {{"limit", is_limited ? Json(*limit / unit) : Json()}, {"source", or_null(source)}};
}

}  // namespace

Result<TopicQuery> parse_topic_query(const Request& request) {
  std::string search = request.parameter("search");
  if (search.size() > max_name_bytes)
    return fail(Errc::invalid, "search: a name has {} bytes at most", max_name_bytes);
  if (has_wildcard(search)) TRY(within("search", check_pattern(search)));

  const std::string sort = request.parameter("sort");
  const bool is_descending = sort.starts_with('-');
  const auto order = orders.find(sort.substr(is_descending ? 1 : 0));
  if (order == orders.end()) {
    return fail(Errc::invalid, "sort: {} is not name, owner, publishers, rate, messages or bytes",
                quote(sort));
  }
  const Result<std::uint64_t> offset = count_in(request, "offset", 0);
  const Result<std::uint64_t> limit = count_in(request, "limit", max_page_rows);
  TRY(offset);
  TRY(limit);
  if (*limit > max_page_rows) return fail(Errc::invalid, "limit: the most is {}", max_page_rows);
  return TopicQuery{std::move(search), order->second, is_descending, *offset, *limit};
}

Json search_topics(const node::TopicTable& table, const TopicQuery& query) {
  const auto is_wanted =
      has_wildcard(query.search)
          ? +[](std::string_view name, std::string_view pattern) { return matches(pattern, name); }
          : contains_in_any_case;
  std::vector<const TopicRow*> found;
  for (const TopicRow& row : table.rows) {
    if (is_wanted(row.name, query.search)) found.push_back(&row);
  }

  // Equal rows stay in the table's order, so that each is on one page.
  const auto before = [&query](const TopicRow* a, const TopicRow* b) {
    if (query.before(*a, *b)) return !query.is_descending;
    return query.before(*b, *a) ? query.is_descending : a < b;
  };
  const std::span rest = std::span(found).subspan(std::min(query.offset, found.size()));
  const std::span page = rest.first(std::min(query.limit, rest.size()));
  std::ranges::nth_element(found, found.end() - std::ssize(rest), before);
  std::ranges::partial_sort(rest, rest.begin() + std::ssize(page), before);

  Json topics = Json::array();
  for (const TopicRow* row : page) topics.push_back(render_row(*row));
  return {{"time_ms", unix_ms(table.made_at)},
          {"total", table.rows.size()},
          {"matched", found.size()},
          {"topics", std::move(topics)}};
}

Json render_topic(const node::TopicView& view) {
  const wire::TopicReport& topic = view.report;
  const auto& [sources, oldest_at, cuts, held_by] = *topic.details;
  Json handovers = Json::array();
  for (const wire::Handover& handover : view.handovers) {
    handovers.push_back(fields_of({topic.topic, handover}));
    handovers.back().update({{"entry", handover.entry}, {"reason", phrase_of(handover.cause)}});
  }
  Json groups = Json::array();
  for (const wire::GroupId& id : view.groups)
    groups.push_back({{"group", id.name}, {"topic", id.pattern}});
  return {{"topic", topic.topic},
          {"exists", view.exists},
          {"time_ms", unix_ms(wall_now())},
          {"owner", or_null(topic.owner)},
          {"shared", topic.shared},
          {"relayed", topic.relayed.value_or(false)},
          {"first_offset", topic.first},
          {"next_offset", topic.end},
          {"messages", topic.end - topic.first},
          {"bytes", topic.bytes},
          {"oldest_ms", oldest_at ? Json(*oldest_at / 1000) : Json()},
          {"limits",
           {{"messages", render_limit(topic.retention.messages, sources.messages)},
            {"bytes", render_limit(topic.retention.bytes, sources.bytes)},
            {"age_ms", render_limit(topic.retention.microseconds, sources.microseconds, 1000)}}},
          {"cut_messages", cuts.messages},
          {"held_by", or_null(held_by)},
          {"claims", list_of(view.claims)},
          {"claims_omitted", view.claim_count - view.claims.size()},
          {"handovers", std::move(handovers)},
          {"durables", list_of(view.durables)},
          {"groups", std::move(groups)},
          {"subscribers", list_of(view.subscribers)}};
}

}  // namespace tanist::monitoring
