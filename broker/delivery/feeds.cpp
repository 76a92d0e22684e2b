#include "broker/delivery/feeds.hpp"

#include <algorithm>

#include "coordination/base/names.hpp"

namespace tanist::delivery {
namespace {

/// Subscriptions and cursors, in one call of `measure_lag`.
constexpr std::size_t lag_steps = 200;

}  // namespace

Feed* Feeds::find(Key key) {
  const auto reader = readers_.find(key.first);
  if (reader == readers_.end()) return nullptr;
  const auto feed = reader->second.feeds.find(key.second);
  return feed == reader->second.feeds.end() ? nullptr : &feed->second;
}

/// The action may make the feed follow more topics, and gives it something to deliver.
template <class Action>
void Feeds::with_feed(Key key, Action action) {
  Feed* feed = find(key);
  if (feed == nullptr) return;
  Reader& reader = readers_.at(key.first);
  reader.topics -= feed->topics();
  const std::optional<wire::Subscribed> news = action(*feed);
  reader.topics += feed->topics();

  const std::size_t most = sources_.limits.max_topics + sources_.limits.max_subscriptions;
  if (reader.topics > most) {
    return refuse(key, fail(Errc::refused,
                            "this client's subscriptions match more than {} topics in all "
                            "(--max-topics and --max-subscriptions together)",
                            most));
  }
  if (feed->place_bytes() > wire::max_list_bytes) return refuse(key, wire::too_many_places());
  if (news) out_.push_back({key.first, *news});
  enqueue(key);
}

void Feeds::subscribe(ConnectionId connection, SessionId session, const wire::Subscribe& request) {
  const Key key{connection, request.subscription};
  unsubscribe(connection, request.subscription);
  Reader& reader = readers_[connection];
  if (reader.feeds.size() >= sources_.limits.max_subscriptions) {
    return refuse(key, fail(Errc::refused,
                            "this client has its limit of {} subscriptions (--max-subscriptions)",
                            sources_.limits.max_subscriptions));
  }
  const Feed& feed = reader.feeds.try_emplace(key.second, sources_, session, request).first->second;
  ++subscriptions_;
  if (!feed.seat().empty()) audiences_[feed.seat()].insert(key);
  if (has_wildcard(feed.pattern())) {
    wildcards_.insert(key);
    matched_.clear();
  } else {
    audiences_[feed.pattern()].insert(key);
  }
  with_feed(key, [&](Feed& opened) { return opened.open(request); });
}

void Feeds::refuse(Key key, const Error& why) {
  unsubscribe(key.first, key.second);
  out_.push_back({key.first, wire::refusal_of(key.second, why)});
}

void Feeds::unsubscribe(ConnectionId connection, HandleId subscription) {
  const Key key{connection, subscription};
  const Feed* feed = find(key);
  if (feed == nullptr) return;
  if (wildcards_.erase(key) > 0) matched_.clear();
  for (const std::string& name : {feed->pattern(), feed->seat()}) {
    const auto audience = audiences_.find(name);
    if (audience == audiences_.end()) continue;
    audience->second.erase(key);
    if (audience->second.empty()) audiences_.erase(audience);
  }

  Reader& reader = readers_.at(connection);
  if (reader.queued.erase(subscription) > 0)
    reader.queue.erase(std::ranges::find(reader.queue, subscription));
  reader.topics -= feed->topics();
  reader.feeds.erase(subscription);
  --subscriptions_;
}

void Feeds::drop(ConnectionId connection) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  const auto& feeds = reader->second.feeds;
  while (!feeds.empty()) unsubscribe(connection, feeds.begin()->first);
  in_transit_bytes_ -= reader->second.in_transit_bytes;
  readers_.erase(reader);
  active_.erase(connection);
}

void Feeds::confine(ConnectionId connection,
                    const std::function<Result<>(const std::string&)>& check) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  const auto& feeds = reader->second.feeds;
  for (auto next = feeds.begin(); next != feeds.end();) {
    const auto& [subscription, feed] = *next++;
    if (const Result<> allowed = check(feed.pattern()); !allowed)
      refuse({connection, subscription}, allowed.error());
  }
}

void Feeds::on_credit(ConnectionId connection, const wire::Credit& credit) {
  const Key key{connection, credit.subscription};
  Feed* feed = find(key);
  if (feed == nullptr) return;
  feed->add_credit(credit.bytes);
  enqueue(key);
}

void Feeds::on_received(ConnectionId connection, std::uint64_t bytes) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  const std::size_t arrived = std::min(bytes, reader->second.in_transit_bytes);
  reader->second.in_transit_bytes -= arrived;
  in_transit_bytes_ -= arrived;
  active_.insert(connection);
}

void Feeds::on_change(const std::string& topic) {
  const bool is_seat = topic.starts_with('#');
  std::vector<Key> concerned = is_seat ? std::vector<Key>() : wildcards_matching(topic);
  if (const auto audience = audiences_.find(topic); audience != audiences_.end()) {
    concerned.insert(concerned.end(), audience->second.begin(), audience->second.end());
  }
  for (const Key& key : concerned) {
    with_feed(key, [&](Feed& feed) {
      return is_seat ? feed.review_seat() : (feed.wake(topic), std::nullopt);
    });
  }
}

const std::vector<Feeds::Key>& Feeds::wildcards_matching(const std::string& topic) {
  static const std::vector<Key> none;
  if (wildcards_.empty()) return none;
  if (matched_.size() > 2 * sources_.state.ledger().topics().size())
    matched_.clear();  // Most are gone.
  const auto [known, is_new] = matched_.try_emplace(topic);
  if (is_new) {
    std::ranges::copy_if(wildcards_, std::back_inserter(known->second),
                         [&](Key key) { return matches(find(key)->pattern(), topic); });
  }
  return known->second;
}

void Feeds::enqueue(Key key) {
  Reader& reader = readers_.at(key.first);
  if (!reader.queued.insert(key.second).second) return;
  reader.queue.push_back(key.second);
  active_.insert(key.first);
}

void Feeds::pump() {
  for (const ConnectionId connection : std::exchange(active_, {}))
    pump(connection, readers_.at(connection));
}

void Feeds::pump(ConnectionId connection, Reader& reader) {
  const std::size_t window = std::clamp(pool_bytes / readers_.size(), wire::receipt_interval_bytes,
                                        wire::max_window_bytes);
  std::vector<HandleId> awaiting_disk;
  while (!reader.queue.empty() && reader.in_transit_bytes < window) {
    const HandleId subscription = reader.queue.front();
    reader.queue.pop_front();
    Feed& feed = reader.feeds.at(subscription);
    wire::Reply reply;
    reader.topics -= feed.topics();
    const Feed::Step step = feed.step(std::min(window, sources_.limits.max_delivery_bytes), reply);
    reader.topics += feed.topics();
    if (step == Feed::Step::delivered) {
      reader.queue.push_back(subscription);
      const std::size_t cost = wire::cost_of(wire::body_of(reply));
      reader.in_transit_bytes += cost;
      in_transit_bytes_ += cost;
      out_.push_back({connection, std::move(reply)});
    } else {
      reader.queued.erase(subscription);
      if (step == Feed::Step::awaiting_disk) awaiting_disk.push_back(subscription);
    }
  }
  for (const HandleId subscription : awaiting_disk) enqueue({connection, subscription});
}

void Feeds::measure_lag() {
  std::size_t steps = lag_steps;
  for (auto reader = readers_.lower_bound(round_.next.first); reader != readers_.end(); ++reader) {
    const auto& [connection, feeds] = std::tie(reader->first, reader->second.feeds);
    const HandleId first = connection == round_.next.first ? round_.next.second : HandleId{};
    for (auto feed = feeds.lower_bound(first); feed != feeds.end(); ++feed) {
      const Key key{connection, feed->first};
      if (std::exchange(round_.next, key) != key) round_.reckoning = {};
      if (steps == 0) return;
      --steps;
      if (!feed->second.reckon(round_.reckoning, steps)) return;
      const std::uint64_t lag = round_.reckoning.lag;
      round_.lag.total += lag;
      if (lag > round_.lag.most)
        round_.lag = {round_.lag.total, lag, connection, feed->second.pattern()};
    }
  }
  lag_ = std::exchange(round_, {}).lag;
}

}  // namespace tanist::delivery
