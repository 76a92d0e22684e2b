#include "broker/delivery/relay_buffer.hpp"

#include <algorithm>

namespace tanist::delivery {
namespace {

std::size_t cost_of(const wire::Relayed& relayed) {
  return wire::cost_of(relayed.batch) + relayed.range.topic.size() + relayed.publisher.size();
}

}  // namespace

/// Keeps the totals and the order of the feeds right.
void RelayBuffer::change(Feeds::iterator feed, const auto& action) {
  const auto weight = [feed] {
    return Weight{feed->second.batches.size() > 1, feed->second.bytes, feed->first};
  };
  by_weight_.erase(weight());
  bytes_ -= feed->second.bytes;
  action(feed->second);
  bytes_ += feed->second.bytes;
  if (!feed->second.batches.empty()) by_weight_.insert(weight());
}

void RelayBuffer::add(wire::Relayed relayed) {
  // On a leader, publishers' windows bound what waits. This is for a follower that lags.
  if (waiting_bytes_ > 2 * limits_.relay_pool_bytes) return;
  // A small batch may be a slice of a packet, all of which it would keep in memory.
  if (relayed.batch.size() < wire::max_packet_bytes / 2)
    relayed.batch = Bytes(std::string(relayed.batch.view()));
  waiting_bytes_ += cost_of(relayed);
  waiting_.emplace(Index{relayed.after.index}, std::move(relayed));
}

void RelayBuffer::release(const std::function<void(const std::string&)>& on_news) {
  while (!waiting_.empty() && waiting_.begin()->first <= state_.applied()) {
    wire::Relayed relayed = std::move(waiting_.extract(waiting_.begin()).mapped());
    waiting_bytes_ -= cost_of(relayed);
    const std::string topic = relayed.range.topic;
    if (take_in(std::move(relayed))) on_news(topic);
  }
}

bool RelayBuffer::take_in(wire::Relayed relayed) {
  const wire::OffsetRange& range = relayed.range;
  // Another entry at that index means that the owner or the offsets never came to be (R1, R2).
  if (state_.position_at(relayed.after.index) != relayed.after ||
      !is_relayed(range.topic, range.generation) || range.first < feed_of(range.topic).end)
    return false;

  // Room is made first, so even a batch that is larger than the pool gets through.
  while (bytes_ + cost_of(relayed) > limits_.relay_pool_bytes && !by_weight_.empty())
    change(feeds_.find(std::get<std::string_view>(*by_weight_.rbegin())), drop_oldest);
  change(feeds_.try_emplace(range.topic).first, [&](Feed& feed) {
    feed.generation = range.generation;
    feed.end = range.end;
    feed.bytes += cost_of(relayed);
    feed.batches.push_back({std::move(relayed), state_.applied()});
    while (feed.bytes > limits_.relay_topic_bytes && feed.batches.size() > 1) drop_oldest(feed);
  });
  return true;
}

void RelayBuffer::drop_oldest(Feed& feed) {
  feed.bytes -= cost_of(feed.batches.front().relayed);
  feed.batches.pop_front();
}

void RelayBuffer::on_change(const std::string& topic) {
  const auto found = feeds_.find(topic);
  if (found == feeds_.end() || is_relayed(topic, found->second.generation)) return;
  change(found, [](Feed& feed) { feed = {}; });
  feeds_.erase(found);
}

bool RelayBuffer::is_relayed(const std::string& name, Generation generation) const {
  const topics::Topic& topic = state_.metadata().topic_named(name);
  return topic.is_relayed() && topic.generation == generation;
}

void RelayBuffer::clear() {
  by_weight_.clear();
  feeds_.clear();
  bytes_ = 0;
}

const RelayBuffer::Feed& RelayBuffer::feed_of(const std::string& topic) const {
  static const Feed none;
  const auto found = feeds_.find(topic);
  return found == feeds_.end() ? none : found->second;
}

Offset RelayBuffer::end_of(const std::string& topic) const {
  return std::max(state_.metadata().end_of(topic), feed_of(topic).end);
}

topics::Span RelayBuffer::latest_of(const std::string& topic) const {
  const Offset end = end_of(topic);
  const Batch* newest = newest_of(topic);
  return {newest != nullptr && newest->relayed.range.end == end ? end - 1 : end, end};
}

const RelayBuffer::Batch* RelayBuffer::first_reaching_past(const std::string& topic,
                                                           Offset offset) const {
  const std::deque<Batch>& batches = feed_of(topic).batches;
  const auto found = std::ranges::upper_bound(
      batches, offset, {}, [](const Batch& batch) { return batch.relayed.range.end; });
  return found == batches.end() ? nullptr : &*found;
}

const RelayBuffer::Batch* RelayBuffer::newest_of(const std::string& topic) const {
  const std::deque<Batch>& batches = feed_of(topic).batches;
  return batches.empty() ? nullptr : &batches.back();
}

std::set<std::string> RelayBuffer::topics() const {
  std::set<std::string> names;
  for (const auto& [name, feed] : feeds_) names.insert(names.end(), name);
  for (const auto& [entry, relayed] : waiting_) names.insert(relayed.range.topic);
  return names;
}

std::vector<wire::Relayed> RelayBuffer::latest_batches_of(const std::string& topic) const {
  std::vector<wire::Relayed> batches;
  if (const Batch* newest = newest_of(topic)) batches.push_back(newest->relayed);
  for (const auto& [entry, relayed] : waiting_) {
    if (relayed.range.topic == topic) batches.push_back(relayed);
  }
  return batches;
}

}  // namespace tanist::delivery
