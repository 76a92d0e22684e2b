#include "client/mqtt/core/subscriptions.hpp"

#include "client/mqtt/core/permissions.hpp"
#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

// So that a busy subscription starves no other of its connection, and that no other connection.
constexpr std::size_t reads_per_subscription = 64;
constexpr std::size_t reads_per_turn = 2048;

/// A cursor that is older costs only the time to read past those messages again.
constexpr Duration save_interval = 5s;

}  // namespace

Subscriptions::Subscriptions(Peer& peer, Outbound& outbound, Index connected_at)
    : peer_(peer), outbound_(outbound), connected_at_(connected_at) {
  for (const auto& [filter, state] : peer_.session()->subscriptions) {
    if (const Answer allowed = may_subscribe(*peer_.user, filter); allowed.is_failure()) {
      peer_.context.warn(fmt::format("the session {} loses a subscription: {}",
                                     quote(peer_.key.client_id), allowed.why));
      peer_.context.journal.append(Unsubscribed{peer_.key, filter});
    } else {
      open(filter);
      subscribers_.at(filter).start();
    }
  }
}

void Subscriptions::open(const std::string& filter) {
  const SubscriptionState& state = peer_.session()->subscriptions.at(filter);
  const auto on_event = [this](const Subscriber& subscriber) {
    readable_.insert(subscriber.filter());
    peer_.wake();
  };
  const auto [found, is_new] =
      subscribers_.try_emplace(filter, peer_, outbound_, filter, state, connected_at_, on_event);
  Subscriber& subscriber = found->second;
  if (!is_new) return subscriber.renew(state);
  for (auto& [other_filter, other] : subscribers_) subscriber.link_if_overlapping(other);
  subscriber.open();
}

void Subscriptions::remove(const std::string& filter) {
  readable_.erase(filter);
  subscribers_.erase(filter);
  for (auto& [other_filter, other] : subscribers_) other.resume();
}

void Subscriptions::append(Change change, JournalWriter::OnApplied on_accepted) {
  ++request_->unapplied;
  peer_.context.journal.append(std::move(change),
                               [this, then = std::move(on_accepted)](const Applied& applied) {
                                 if (applied.is_accepted && !is_closed_) then(applied);
                                 if (applied.is_accepted) --request_->unapplied;
                                 peer_.wake();
                               });
}

void Subscriptions::on(const Subscribe& subscribe) {
  request_ = {{PacketType::suback, subscribe.id}};
  const std::size_t most = peer_.context.limits.max_subscriptions;
  std::set<std::string_view> added;
  for (const Subscribe::Item& item : subscribe.items) {
    Answer answer = may_subscribe(*peer_.user, item.filter);
    if (!answer.is_failure() && !subscribers_.contains(item.filter) &&
        added.insert(item.filter).second && subscribers_.size() + added.size() > most) {
      added.erase(item.filter);
      answer = {Reason::quota_exceeded,
                fmt::format("a session has {} subscriptions at most (--max-subscriptions)", most)};
    }
    if (!answer.is_failure()) {
      answer.reason = static_cast<Reason>(item.options.qos);
      append(Subscribed{peer_.key, item.filter, item.options},
             [this, filter = item.filter](const Applied&) { open(filter); });
    }
    request_->answers.answers.push_back(std::move(answer));
    request_->filters.push_back(item.filter);
  }
}

void Subscriptions::on(const Unsubscribe& unsubscribe) {
  request_ = {{PacketType::unsuback, unsubscribe.id}};
  for (const std::string& filter : unsubscribe.filters) {
    const bool exists = subscribers_.contains(filter);
    request_->answers.answers.push_back(
        {exists ? Reason::success : Reason::no_subscription_existed});
    if (!exists) continue;
    remove(filter);
    append(Unsubscribed{peer_.key, filter}, [](const Applied&) {});
  }
}

/// A SUBACK waits for the cluster's answers too, since the gateway's own key may be refused.
void Subscriptions::answer() {
  if (!is_busy() || request_->unapplied > 0) return;
  for (std::size_t& next = request_->answered; next < request_->filters.size(); ++next) {
    const std::string& filter = request_->filters[next];
    Answer& answer = request_->answers.answers[next];
    if (answer.is_failure()) continue;
    const std::optional<Answer>& status = subscribers_.at(filter).status();
    if (!status) return;
    if (status->is_failure()) answer = *status;
  }
  for (const std::string& filter : request_->filters) {
    const auto found = subscribers_.find(filter);
    if (found == subscribers_.end()) continue;
    found->second.start();
    if (!found->second.status().value_or(Answer{}).is_failure()) continue;
    remove(filter);
    peer_.context.journal.append(Unsubscribed{peer_.key, filter});
  }
  peer_.out.answer_filters(request_->answers);
  request_.reset();
}

void Subscriptions::advance() {
  if (is_busy()) return;
  for (std::size_t reads = 0; !readable_.empty() && outbound_.has_room();) {
    if (reads >= reads_per_turn) return peer_.wake();
    const auto after = readable_.upper_bound(last_read_);
    last_read_ = after == readable_.end() ? *readable_.begin() : *after;
    Subscriber& subscriber = subscribers_.at(last_read_);
    if (subscriber.status() && subscriber.status()->is_failure() && !subscriber.awaits_group())
      return on_ended(subscriber);
    bool has_more = true;
    for (const std::size_t end = reads + reads_per_subscription;
         has_more && reads < end && outbound_.has_room(); reads += subscriber.cost())
      has_more = subscriber.read();
    if (!has_more) readable_.erase(last_read_);
  }
}

/// MQTT cannot take a subscription back, so the client learns of it by losing its connection.
void Subscriptions::on_ended(const Subscriber& subscriber) {
  const Answer& why = *subscriber.status();
  if (why.reason == Reason::not_authorized)
    peer_.context.journal.append(Unsubscribed{peer_.key, subscriber.filter()});
  peer_.fail({why.reason, fmt::format("the subscription {} has ended: {}",
                                      quote(subscriber.filter()), why.why)});
}

void Subscriptions::tick() {
  if (!readable_.empty()) peer_.wake();  // Other sessions may have made room.
  if (peer_.context.now < next_save_ || is_busy()) return;
  next_save_ = peer_.context.now + save_interval;
  for (auto& [filter, subscriber] : subscribers_) {
    subscriber.save_cursor();
    subscriber.resume();
    if (!subscriber.awaits_group()) continue;
    peer_.context.warn(fmt::format("the session {} waits for {}: {}", quote(peer_.key.client_id),
                                   quote(filter), subscriber.status()->why));
    subscriber.rejoin();
  }
}

void Subscriptions::close() {
  if (!is_busy()) {
    for (auto& [filter, subscriber] : subscribers_) subscriber.save_cursor();
  }
  is_closed_ = true;
  readable_.clear();
  subscribers_.clear();
}

}  // namespace tanist::mqtt
