#include "broker/node/follower_feeds.hpp"

namespace tanist::node {
namespace {

/// A window stays full if its last batches are lost with a connection, so one goes now and then.
constexpr Duration probe_interval = 1s;

}  // namespace

bool FollowerFeeds::has_room(const Feed& feed) const {
  return feed.sent_bytes - feed.received_bytes < wire::max_window_bytes ||
         now_ - feed.sent_at >= probe_interval;
}

void FollowerFeeds::send(BrokerId follower, Feed& feed, wire::Relayed relayed) {
  relayed.relayed_bytes = feed.sent_bytes += wire::cost_of(relayed.batch);
  feed.sent_at = now_;
  out_.push_back({follower, {leader_.epoch(), std::move(relayed)}});
}

void FollowerFeeds::forward(const wire::Relayed& relayed) {
  for (auto& [follower, feed] : feeds_) {
    if (has_room(feed)) {
      send(follower, feed, relayed);
      feed.owed.erase(relayed.range.topic);
    } else {
      feed.owed.insert(relayed.range.topic);
    }
  }
}

void FollowerFeeds::flush() {
  std::erase_if(feeds_, [this](const auto& one) {
    const auto status = brokers_.readers().find(one.first);
    return status == brokers_.readers().end() || !status->second.has_readers ||
           !leader_.is_up(one.first);
  });
  for (const auto& [follower, status] : brokers_.readers()) {
    if (!status.has_readers || !leader_.is_up(follower)) continue;
    const auto [found, is_new] = feeds_.try_emplace(follower);
    Feed& feed = found->second;
    if (is_new) feed.owed = buffer_.topics();
    // It may be counting on from an earlier leader's batches.
    feed.received_bytes = status.relayed_bytes;
    feed.sent_bytes = std::max(feed.sent_bytes, feed.received_bytes);
    send_owed(follower, feed);  // First, so that a new subscription finds the latest value.
    send_commit(follower, feed, status.read_ticket);
  }
}

void FollowerFeeds::send_owed(BrokerId follower, Feed& feed) {
  while (!feed.owed.empty() && has_room(feed)) {
    for (wire::Relayed& relayed :
         buffer_.latest_batches_of(feed.owed.extract(feed.owed.begin()).value()))
      send(follower, feed, std::move(relayed));
  }
}

void FollowerFeeds::send_commit(BrokerId follower, Feed& feed, std::uint64_t ticket) {
  wire::Commit next{leader_.commit(), feed.told.read_ticket};
  // Until a majority has answered a later heartbeat, another leader may have committed more (F2).
  if (feed.asked && feed.asked->second <= leader_.confirmed_round())
    next.read_ticket = std::exchange(feed.asked, std::nullopt)->first;
  if (!feed.asked && ticket != next.read_ticket)
    feed.asked = {ticket, leader_.request_read_index()};
  if (next.commit == feed.told.commit && next.read_ticket == feed.told.read_ticket) return;
  out_.push_back({follower, {leader_.epoch(), feed.told = next}});
}

}  // namespace tanist::node
