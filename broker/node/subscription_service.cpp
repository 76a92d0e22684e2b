#include "broker/node/subscription_service.hpp"

#include "coordination/base/overloaded.hpp"

namespace tanist::node {
namespace {

/// A full window, the largest batch on top of it, and room for claims and subscriptions. A client
/// that sends more has ignored its window.
std::size_t max_unanswered_bytes(const topics::Limits& limits) {
  return 2 * wire::max_window_bytes + limits.max_message_bytes +
         2 * wire::cost_of({}) * (limits.max_claims + limits.max_subscriptions) +
         (sizeof(wire::TopicPosition) + max_name_bytes) *
             (limits.max_topics + limits.max_subscriptions);
}

}  // namespace

SubscriptionService::SubscriptionService(const Dependencies& dependencies, Sessions& sessions,
                                         ReadIndexQueue::Handlers handlers)
    : deps_(dependencies),
      sessions_(sessions),
      subscriptions_(deps_.store, deps_.relays, deps_.limits, deps_.counts.delivery,
                     deps_.out.replies),
      seeks_(deps_.store, sessions, deps_.clocks.wall_time),
      reads_(std::move(handlers), deps_.store.state(), sessions, subscriptions_, seeks_,
             deps_.out.replies) {}

std::optional<Result<>> SubscriptionService::handle(Session& session,
                                                    const wire::Request& request) {
  if (session.unanswered_bytes > max_unanswered_bytes(deps_.limits))
    return fail(Errc::refused, "too many requests are unanswered");
  const ConnectionId connection = *session.connection;
  std::optional<Result<>> outcome = Result<>();
  std::visit(
      Overloaded{
          [&](const wire::Ping& ping) {
            subscriptions_.on_received(connection, ping.received_bytes);
          },
          [&](const wire::Credit& credit) { subscriptions_.on_credit(connection, credit); },
          [&](const wire::Subscribe& subscribe) { outcome = reads_.admit(session, subscribe); },
          [&](const wire::Unsubscribe& unsubscribe) { reads_.admit(session, unsubscribe); },
          [&](const auto&) { outcome.reset(); },
      },
      request);
  return outcome;
}

void SubscriptionService::enforce_rights(const Session& session) {
  subscriptions_.enforce_rights(*session.connection, [&](const std::string& pattern) {
    return session.rights->check_subscribe(pattern);
  });
}

void SubscriptionService::drop(ConnectionId connection) {
  if (const Session* session = sessions_.find(connection);
      session != nullptr && deps_.clocks.now - session->heard_at >= deps_.limits.session_timeout)
    remember_if_behind(*session);
  subscriptions_.drop(connection);
  seeks_.drop(connection);
}

/// Or the warning about a frozen subscriber would end with its session, as if all were well.
void SubscriptionService::remember_if_behind(const Session& session) {
  for (delivery::SubscriberReport one : subscriptions_.lag().listed) {
    if (one.connection != session.connection || one.backlog.fill < Stats::near_limit) continue;
    one.client = session.identity.name;
    timed_out_.emplace_front(deps_.clocks.now, std::move(one));
    if (timed_out_.size() > delivery::Lag::max_listed) timed_out_.pop_back();
  }
}

bool SubscriptionService::open(bool may_take_slice) {
  const bool has_reads = reads_.flush(may_take_slice);
  const bool has_seeks = seeks_.flush();
  if (may_take_slice) subscriptions_.take_slice();
  return has_reads || has_seeks || subscriptions_.needs_slice();
}

bool SubscriptionService::deliver() {
  const bool has_more = subscriptions_.pump();
  if (const std::size_t losses = subscriptions_.take_losses(); losses > 0) {
    deps_.out.warnings.push_back(fmt::format(
        "{} range(s) of messages are damaged on every broker; subscribers see a gap", losses));
  }
  return has_more;
}

void SubscriptionService::describe(Stats& stats) {
  stats.clients = sessions_.count_connected();
  stats.sessions = sessions_.all().size();
  stats.subscriptions = subscriptions_.count();
  stats.lag = subscriptions_.lag();
  if (const Session* slowest = sessions_.find(stats.lag.connection))
    stats.slowest_client = slowest->identity.name;
  stats.pool_named("delivery").bytes = subscriptions_.in_transit_bytes();
  name_clients(stats.lag.listed);
  for (const auto& [when, one] : timed_out_) {
    if (deps_.clocks.now - when < Stats::timed_out_shown_for) stats.timed_out.push_back(one);
  }
}

void SubscriptionService::describe(TopicView& view) {
  view.subscribers = subscriptions_.readers_of(view.report.topic, TopicView::max_listed,
                                               wire::timestamp_of(deps_.clocks.wall_time));
  name_clients(view.subscribers);
}

void SubscriptionService::name_clients(std::vector<delivery::SubscriberReport>& subscribers) {
  std::erase_if(subscribers,
                [this](const auto& one) { return sessions_.find(one.connection) == nullptr; });
  for (delivery::SubscriberReport& one : subscribers)
    one.client = sessions_.find(one.connection)->identity.name;
}

}  // namespace tanist::node
