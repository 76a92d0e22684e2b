#include "broker/topics/history.hpp"

#include <algorithm>

namespace tanist::topics {

void History::add(const std::string& topic, Span batch, Index entry) {
  Batches& batches = topics_[topic];
  batches.kept.push_back({batch.first, entry});
  batches.end = batch.end;
}

Span History::span_of(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? Span{}
                                : Span{found->second.kept.front().first, found->second.end};
}

std::optional<Index> History::find(std::string_view topic, Offset offset) const {
  const auto found = topics_.find(topic);
  if (found == topics_.end() || offset >= found->second.end) return std::nullopt;
  return std::prev(std::ranges::upper_bound(found->second.kept, offset, {}, &Batch::first))->entry;
}

}  // namespace tanist::topics
