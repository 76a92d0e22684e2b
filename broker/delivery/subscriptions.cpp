#include "broker/delivery/subscriptions.hpp"

#include <algorithm>

#include "coordination/base/names.hpp"

namespace tanist::delivery {
namespace {

/// Subscriptions and cursors, in one call of `measure_lag`.
constexpr std::size_t lag_steps = 200;

/// Freeing so many takes about as long as making one.
constexpr std::size_t cursors_per_step = 8;
constexpr std::size_t max_ended = 4;  // Any more are freed at once.

/// To one connection, in one call of `pump`.
constexpr std::size_t max_frames = 512;

}  // namespace

Subscription* Subscriptions::find(Key key) {
  const auto reader = readers_.find(key.first);
  if (reader == readers_.end()) return nullptr;
  const auto subscription = reader->second.subscriptions.find(key.second);
  return subscription == reader->second.subscriptions.end() ? nullptr : &subscription->second;
}

/// Wakes the subscription, or goes on opening it. Either may make it follow more topics, and gives
/// it something to deliver.
void Subscriptions::go_on(Key key, std::size_t& steps, const std::string* woken) {
  Subscription* subscription = find(key);
  if (subscription == nullptr) return;
  if (const Result<> served = subscription->check_can_be_served(); !served)
    return refuse(key, served.error());
  Reader& reader = readers_.at(key.first);
  reader.topics -= subscription->topics();
  Subscription::Frames said;
  woken != nullptr ? subscription->wake(*woken) : subscription->go_on_opening(steps, said);
  reader.topics += subscription->topics();

  const std::size_t most = sources_.limits.max_topics + sources_.limits.max_subscriptions;
  if (reader.topics > most) {
    return refuse(key, fail(Errc::refused,
                            "this client's subscriptions match more than {} topics in all "
                            "(--max-topics and --max-subscriptions together)",
                            most));
  }
  if (subscription->position_bytes() > wire::max_list_bytes)
    return refuse(key, wire::too_many_positions());
  for (wire::Reply& reply : said) out_.push_back({key.first, std::move(reply)});
  if (subscription->is_opening()) return void(opening_.insert(key));
  opening_.erase(key);
  enqueue(key);
}

void Subscriptions::take_slice() {
  std::size_t steps = sources_.limits.slice_topics;
  // Before any opens, so that those which have ended cannot pile up.
  if (!ended_.empty()) {
    if (ended_.front().mapped().free_cursors(cursors_per_step * steps)) ended_.pop_front();
    return;
  }
  for (std::size_t turns = opening_.size(); turns > 0 && steps > 0 && !opening_.empty(); --turns) {
    const auto next = opening_.upper_bound(opened_last_);
    go_on(opened_last_ = next == opening_.end() ? *opening_.begin() : *next, steps);
  }
}

// NOLINTBEGIN(performance-unnecessary-value-param): both are moved, through `try_emplace`.
void Subscriptions::subscribe(ConnectionId connection, SessionId session, wire::Subscribe request,
                              history::Seek seek) {
  // NOLINTEND(performance-unnecessary-value-param)
  const Key key{connection, request.subscription};
  unsubscribe(connection, request.subscription);
  Reader& reader = readers_[connection];
  if (reader.subscriptions.size() >= sources_.limits.max_subscriptions) {
    return refuse(key, fail(Errc::refused,
                            "this client has its limit of {} subscriptions (--max-subscriptions)",
                            sources_.limits.max_subscriptions));
  }
  const Subscription& subscription =
      reader.subscriptions
          .try_emplace(key.second, sources_, session, std::move(request), std::move(seek))
          .first->second;
  ++count_;
  reader.topics += subscription.topics();
  if (subscription.durable()) by_target_[*subscription.durable()].insert(key);
  if (has_wildcard(subscription.pattern())) {
    wildcards_.insert(key);
    matched_.clear();
  } else {
    by_target_[subscription.pattern()].insert(key);
  }
  std::size_t steps = sources_.limits.slice_topics;
  go_on(key, steps);
}

void Subscriptions::refuse(Key key, const Error& why) {
  unsubscribe(key.first, key.second);
  out_.push_back({key.first, wire::refusal_of(key.second, why)});
}

void Subscriptions::unlist(const topics::Target& target, Key key) {
  by_target_[target].erase(key);
  if (by_target_[target].empty()) by_target_.erase(target);
}

void Subscriptions::unsubscribe(ConnectionId connection, HandleId id) {
  const Key key{connection, id};
  const Subscription* subscription = find(key);
  if (subscription == nullptr) return;
  opening_.erase(key);
  if (wildcards_.erase(key) > 0) matched_.clear();
  unlist(subscription->pattern(), key);
  if (subscription->durable()) unlist(*subscription->durable(), key);

  Reader& reader = readers_.at(connection);
  if (reader.queued.erase(id) > 0) reader.queue.erase(std::ranges::find(reader.queue, id));
  reader.topics -= subscription->topics();
  auto ended = reader.subscriptions.extract(id);
  if (ended_.size() < max_ended &&
      !ended.mapped().free_cursors(cursors_per_step * sources_.limits.slice_topics))
    ended_.push_back(std::move(ended));
  --count_;
}

void Subscriptions::drop(ConnectionId connection) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  const auto& subscriptions = reader->second.subscriptions;
  while (!subscriptions.empty()) unsubscribe(connection, subscriptions.begin()->first);
  in_transit_bytes_ -= reader->second.in_transit_bytes;
  readers_.erase(reader);
  active_.erase(connection);
}

void Subscriptions::enforce_rights(ConnectionId connection,
                                   const std::function<Result<>(const std::string&)>& check) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  const auto& subscriptions = reader->second.subscriptions;
  for (auto next = subscriptions.begin(); next != subscriptions.end();) {
    const auto& [id, subscription] = *next++;
    if (const Result<> allowed = check(subscription.pattern()); !allowed)
      refuse({connection, id}, allowed.error());
  }
}

void Subscriptions::on_credit(ConnectionId connection, const wire::Credit& credit) {
  const Key key{connection, credit.subscription};
  Subscription* subscription = find(key);
  if (subscription == nullptr) return;
  subscription->add_credit(credit.bytes);
  enqueue(key);
}

void Subscriptions::on_received(ConnectionId connection, std::uint64_t bytes) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  const std::size_t arrived = std::min(bytes, reader->second.in_transit_bytes);
  reader->second.in_transit_bytes -= arrived;
  in_transit_bytes_ -= arrived;
  note_receipt(reader->second, arrived);
  active_.insert(connection);
}

void Subscriptions::note_receipt(Reader& reader, std::size_t bytes) {
  for (; !reader.in_transit.empty(); reader.in_transit.pop_front()) {
    InTransit& frame = reader.in_transit.front();
    const std::size_t arrived = std::min(bytes, frame.bytes);
    bytes -= arrived;
    frame.bytes -= arrived;
    if (frame.bytes > 0) return;
    const auto found = reader.subscriptions.find(frame.subscription);
    if (found != reader.subscriptions.end())
      found->second.in_transit -= std::min(found->second.in_transit, frame.messages);
  }
}

void Subscriptions::on_change(const topics::Target& target) {
  if (count_ == 0) return;
  const auto* topic = std::get_if<std::string>(&target);
  std::vector<Key> concerned = topic != nullptr ? wildcards_matching(*topic) : std::vector<Key>();
  if (const auto listed = by_target_.find(target); listed != by_target_.end())
    concerned.insert(concerned.end(), listed->second.begin(), listed->second.end());
  for (const Key& key : concerned) {
    std::size_t steps = sources_.limits.slice_topics;
    if (topic == nullptr) find(key)->review_ownership();
    go_on(key, steps, topic);
  }
}

const std::vector<Subscriptions::Key>& Subscriptions::wildcards_matching(const std::string& topic) {
  static const std::vector<Key> none;
  if (wildcards_.empty()) return none;
  if (matched_.size() > 2 * sources_.state.metadata().topics().size())
    matched_.clear();  // Most are gone.
  const auto [known, is_new] = matched_.try_emplace(topic);
  if (is_new) {
    std::ranges::copy_if(wildcards_, std::back_inserter(known->second),
                         [&](Key key) { return matches(find(key)->pattern(), topic); });
  }
  return known->second;
}

void Subscriptions::enqueue(Key key) {
  Reader& reader = readers_.at(key.first);
  if (!reader.queued.insert(key.second).second) return;
  reader.queue.push_back(key.second);
  active_.insert(key.first);
}

bool Subscriptions::pump() {
  bool has_more = false;
  for (const ConnectionId connection : std::exchange(active_, {}))
    has_more = pump(connection, readers_.at(connection)) || has_more;
  return has_more;
}

bool Subscriptions::pump(ConnectionId connection, Reader& reader) {
  const std::size_t window = std::clamp(pool_bytes / readers_.size(), wire::receipt_interval_bytes,
                                        wire::max_window_bytes);
  std::vector<HandleId> awaiting_disk;
  std::size_t turns = max_frames;
  for (; turns > 0 && !reader.queue.empty() && reader.in_transit_bytes < window; --turns) {
    const HandleId id = reader.queue.front();
    reader.queue.pop_front();
    Subscription& subscription = reader.subscriptions.at(id);
    wire::Reply reply;
    const std::uint64_t sent_before = sources_.counts.messages;
    reader.topics -= subscription.topics();
    const Subscription::Step step =
        subscription.step(std::min(window, sources_.limits.max_delivery_bytes), reply);
    reader.topics += subscription.topics();
    if (step == Subscription::Step::delivered) {
      reader.queue.push_back(id);
      const std::size_t cost = wire::cost_of(wire::body_of(reply));
      reader.in_transit.push_back({cost, id, sources_.counts.messages - sent_before});
      subscription.in_transit += reader.in_transit.back().messages;
      reader.in_transit_bytes += cost;
      in_transit_bytes_ += cost;
      out_.push_back({connection, std::move(reply)});
    } else {
      reader.queued.erase(id);
      if (step == Subscription::Step::awaiting_disk) awaiting_disk.push_back(id);
    }
  }
  for (const HandleId id : awaiting_disk) enqueue({connection, id});
  if (turns == 0) active_.insert(connection);
  return turns == 0;
}

std::vector<SubscriberReport> Subscriptions::readers_of(const std::string& topic, std::size_t most,
                                                        wire::Timestamp now) {
  std::vector<SubscriberReport> reports;
  const auto report = [&](const auto& keys) {
    for (auto key = keys.begin(); key != keys.end() && reports.size() < most; ++key) {
      const Subscription& one = *find(*key);
      if (one.durable()) continue;
      const std::uint64_t lag = one.lag_in(topic) + (one.topics() == 1 ? one.in_transit : 0);
      reports.push_back({key->first, one.pattern(), lag,
                         lag > 0 ? one.backlog_in(topic, now) : wire::DurableDetails{}});
    }
  };
  if (const auto listed = by_target_.find(topic); listed != by_target_.end())
    report(listed->second);
  report(wildcards_matching(topic));
  return reports;
}

void Subscriptions::list_lag(Key key, const Subscription& subscription, std::uint64_t lag,
                             wire::Timestamp now) {
  const wire::DurableDetails backlog = subscription.backlog_in(round_.count.worst_topic, now);
  std::vector<SubscriberReport>& listed = round_.lag.listed;
  const auto place = std::ranges::upper_bound(
      listed, std::pair(backlog.fill, lag), std::greater(),
      [](const SubscriberReport& one) { return std::pair(one.backlog.fill, one.lag); });
  if (place == listed.end() && listed.size() == Lag::max_listed) return;
  listed.insert(place, {key.first, subscription.pattern(), lag, backlog});
  if (listed.size() > Lag::max_listed) listed.pop_back();
}

void Subscriptions::measure_lag(wire::Timestamp now) {
  std::size_t steps = lag_steps;
  for (auto reader = readers_.lower_bound(round_.next.first); reader != readers_.end(); ++reader) {
    const auto& [connection, subscriptions] = std::tie(reader->first, reader->second.subscriptions);
    const HandleId first = connection == round_.next.first ? round_.next.second : HandleId{};
    for (auto subscription = subscriptions.lower_bound(first); subscription != subscriptions.end();
         ++subscription) {
      const Key key{connection, subscription->first};
      if (std::exchange(round_.next, key) != key) round_.count = {};
      if (steps == 0) return;
      --steps;
      if (!subscription->second.count_lag(round_.count, steps)) return;
      const std::uint64_t lag = round_.count.lag + subscription->second.in_transit;
      round_.lag.total += lag;
      if (lag > 0 && !subscription->second.durable()) list_lag(key, subscription->second, lag, now);
      if (lag <= round_.lag.most) continue;
      round_.lag.most = lag;
      round_.lag.connection = connection;
      round_.lag.pattern = subscription->second.pattern();
    }
  }
  lag_ = std::exchange(round_, {}).lag;
}

}  // namespace tanist::delivery
