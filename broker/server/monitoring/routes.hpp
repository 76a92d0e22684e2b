#pragma once

#include "broker/node/stats_topics.hpp"
#include "broker/server/monitoring/snapshot.hpp"
#include "coordination/monitoring/token.hpp"

namespace tanist::monitoring {

/// What is too large for every snapshot. Each gives nothing if the loop has not made it in time.
struct TopicSources {
  std::function<std::shared_ptr<const node::TopicTable>()> table;
  std::function<std::optional<node::TopicView>(const std::string& name)> view;
};

Response answer(const Request& request, const Snapshot& snapshot, const TopicSources& topics,
                const std::optional<Token>& token);

}  // namespace tanist::monitoring
