#pragma once

#include "broker/node/stats_topics.hpp"
#include "broker/server/monitoring/json.hpp"
#include "coordination/monitoring/http_server.hpp"

// /topics and /topic. Their fields are a contract: see docs/monitoring.md.
namespace tanist::monitoring {

struct TopicQuery {
  using Before = bool (*)(const node::TopicRow&, const node::TopicRow&);

  std::string search;  // A part of a name or, with a wildcard, a pattern.
  Before before;
  bool is_descending;
  std::size_t offset;
  std::size_t limit;
};

Result<TopicQuery> parse_topic_query(const Request& request);

/// It goes through the whole table, so it is not for the event loop.
Json search_topics(const node::TopicTable& table, const TopicQuery& query);

Json render_topic(const node::TopicView& view);

}  // namespace tanist::monitoring
