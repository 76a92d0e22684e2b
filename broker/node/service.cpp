#include "broker/node/service.hpp"

#include <bit>

#include "broker/topics/reports.hpp"
#include "broker/topics/retention.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/overloaded.hpp"
#include "coordination/base/text.hpp"

namespace tanist::node {
namespace {

constexpr Duration review_interval = 10ms;

/// A check looks at every topic, so with very many it is done less often.
constexpr Duration retention_interval = 100ms;
constexpr Duration retention_interval_per_topic = 20us;

/// Publishers' windows are equal shares of this.
constexpr std::size_t publish_pool_bytes = 64_MiB;
constexpr std::size_t smallest_window_bytes = 4_KiB;

/// A full window, the largest batch on top of it, and room for claims and subscriptions. A client
/// that sends more has ignored its window.
std::size_t max_unanswered_bytes(const topics::Limits& limits) {
  return 2 * wire::max_window_bytes + limits.max_message_bytes +
         2 * wire::cost_of({}) * (limits.max_claims + limits.max_subscriptions) +
         (sizeof(wire::Place) + max_name_bytes) * (limits.max_topics + limits.max_subscriptions);
}

Result<> check_identity(const wire::Identity& identity) {
  TRY(check_name("client", identity.name));
  return check_name("host", identity.host);
}

}  // namespace

Service::Service(const Parts& parts)
    : parts_(parts),
      desk_(parts_, sessions_),
      feeds_(parts.state, parts.log, parts.limits, parts.out.replies),
      surveys_(parts.state, sessions_, parts.out.replies),
      reading_room_(parts_, sessions_, feeds_, surveys_),
      switchboard_(desk_.tip(), parts.limits, sessions_, parts.out.replies) {
  // Every claim gets a fresh lease, so a standby that reconnects first takes nothing from its
  // owner.
  for (const auto& [key, claim] : desk_.tip().claims()) {
    sessions_.find_or_add(key.session, parts.now).lapsed |= !claim.live && !claim.is_idle;
    reranked_topics_.insert(claim.terms.topic);
  }
}

std::vector<ConnectionId> Service::connections() {
  std::vector<ConnectionId> connections;
  for (const auto& [id, session] : sessions_.all()) {
    if (session.connection) connections.push_back(*session.connection);
  }
  return connections;
}

void Service::admit(ConnectionId connection, const wire::Hello& hello, const SharedRights& rights) {
  if (const Result<> named = check_identity(hello.identity); !named) {
    return parts_.out.hang_ups.push_back({connection, named.error().message});
  }
  const Session* known = sessions_.find(hello.session);
  if (known == nullptr && sessions_.all().size() >= parts_.limits.max_sessions) {
    const std::string reason = fmt::format(
        "the cluster has its limit of {} clients (--max-sessions)", parts_.limits.max_sessions);
    parts_.out.replies.push_back(
        {connection, wire::Refusal{HandleId{}, reason, wire::Ground::other}});
    return parts_.out.hang_ups.push_back({connection, reason});
  }
  if (Session* greeted = sessions_.find(connection)) return hang_up(*greeted, "a second Hello");
  if (known != nullptr && known->attempt >= hello.attempt) {
    return parts_.out.hang_ups.push_back({connection, ""});
  }

  Session& session = sessions_.find_or_add(hello.session, parts_.now);
  if (session.connection) parts_.out.hang_ups.push_back({*session.connection, ""});
  disconnect(session);
  sessions_.attach(session, connection);
  session.attempt = hello.attempt;
  session.identity = hello.identity;
  parts_.out.replies.push_back(
      {connection, wire::Welcome{parts_.epoch, parts_.self, parts_.limits.max_message_bytes,
                                 parts_.roster.endpoints()}});
  on_rights(connection, rights);  // Its claims may date from other permissions.
  hear(session);
}

void Service::on_rights(ConnectionId connection, const SharedRights& rights) {
  Session* session = sessions_.find(connection);
  if (session == nullptr || session->rights == rights) return;
  session->rights = rights ? rights : std::make_shared<Rights>(Rights{session->rights->name});
  desk_.confine(*session);
  feeds_.confine(connection, [&](const std::string& pattern) {
    return session->rights->check_subscribe(pattern);
  });
  if (!rights) dismissed_.emplace_back(desk_.tip_index(), connection);
}

void Service::on_request(ConnectionId connection, const wire::Request& request) {
  Session* session = sessions_.find(connection);
  if (session == nullptr) {
    // Its session may have ended since the last flush, which is no fault of the client's.
    if (std::ranges::count(parts_.out.hang_ups, connection, &HangUp::connection) == 0)
      parts_.out.hang_ups.push_back({connection, "no Hello came first"});
    return;
  }
  session->has_spoken = true;
  hear(*session);
  if (const Result<> handled = handle(*session, connection, request); !handled) {
    hang_up(*session, handled.error().message);
  }
}

Result<> Service::handle(Session& session, ConnectionId connection, const wire::Request& request) {
  if (session.unanswered_bytes > max_unanswered_bytes(parts_.limits)) {
    return fail(Errc::refused, "too many requests are unanswered");
  }
  Result<> outcome;
  std::visit(
      Overloaded{
          [&](const wire::Ping& ping) { feeds_.on_received(connection, ping.received_bytes); },
          [&](const wire::Claim& claim) {
            if (session.window_bytes == 0) grant_window(session);
            desk_.claim(session, claim);
          },
          [&](const wire::Publish& publish) { outcome = desk_.publish(session, publish); },
          [&](const wire::Release& release) { desk_.release(session, release); },
          [&](const wire::Credit& credit) { feeds_.on_credit(connection, credit); },
          [&](const wire::Subscribe& subscribe) {
            outcome = reading_room_.admit(session, subscribe);
          },
          [&](const wire::Unsubscribe& unsubscribe) { reading_room_.admit(session, unsubscribe); },
          [&](const wire::Acknowledge& acknowledge) { desk_.acknowledge(session, acknowledge); },
          [&](const wire::Query& query) {
            if (!desk_.take(session, query)) outcome = reading_room_.admit(session, query);
          },
          [&](const wire::Call& call) { outcome = switchboard_.call(session, call); },
          [&](const wire::Cancel& cancel) {
            switchboard_.cancel({session.id, cancel.call});
          },
          [&](const wire::Return& reply) { outcome = switchboard_.on_return(session, reply); },
          [&](const wire::Present& present) { surveys_.on_present(session, present); },
          [&](const auto&) { outcome = fail(Errc::corrupt, "a Hello is out of place"); },
      },
      request);
  return outcome;
}

void Service::on_heard(ConnectionId connection) {
  if (Session* session = sessions_.find(connection)) hear(*session);
}

void Service::hear(Session& session) {
  session.heard_at = parts_.now;
  if (session.lapsed) desk_.revive(session);
}

void Service::on_closed(ConnectionId connection) {
  Session* session = sessions_.find(connection);
  if (session == nullptr) return;
  // On a long link a client may give up on a broker just as that wins, and is then not dead.
  const bool has_gone = session->has_spoken;
  disconnect(*session);
  if (has_gone) desk_.suspend(*session, Duration::max(), topics::Cause::disconnected);
  if (desk_.tip().count_claims_of(session->id) == 0) sessions_.all().erase(SessionId{session->id});
}

void Service::disconnect(Session& session) {
  if (session.connection) feeds_.drop(*session.connection);
  switchboard_.cancel_all(session.id);
  surveys_.on_gone(session.id);
  if (session.window_bytes > 0) --windows_granted_;
  sessions_.detach(session);
}

void Service::hang_up(Session& session, std::string reason) {
  if (!session.connection) return;
  parts_.out.hang_ups.push_back({*session.connection, std::move(reason)});
  on_closed(*session.connection);
}

void Service::tick() {
  if (parts_.now < next_review_) return;
  next_review_ = parts_.now + review_interval;

  std::vector<SessionId> expired;
  for (auto& [id, session] : sessions_.all()) {
    const Duration silence = parts_.now - session.heard_at;
    if (silence >= session.next_review) desk_.suspend(session, silence, topics::Cause::silent);
    if (silence >= parts_.limits.session_timeout) expired.push_back(id);
    if (session.window_bytes > 0) grant_window(session);
  }
  for (const SessionId id : expired) {
    Session& session = *sessions_.find(id);
    desk_.expire(session);
    hang_up(session, "");
    sessions_.all().erase(id);
  }
  desk_.tick();
  feeds_.measure_lag();
}

void Service::grant_window(Session& session) {
  if (session.window_bytes == 0) ++windows_granted_;
  // A power of two, so that it seldom changes as publishers come and go.
  const std::size_t share = std::clamp(std::bit_floor(publish_pool_bytes / windows_granted_),
                                       smallest_window_bytes, wire::max_window_bytes);
  if (std::exchange(session.window_bytes, share) == share || !session.connection) return;
  parts_.out.replies.push_back({*session.connection, wire::PublishWindow{share}});
}

void Service::on_applied(const topics::Change& change) {
  if (change.kind != topics::Change::Kind::none) feeds_.on_change(change.topic);
  if (change.kind == topics::Change::Kind::claims) reranked_topics_.insert(change.topic);
}

void Service::flush() {
  desk_.flush();
  for (; !dismissed_.empty() && dismissed_.front().first <= parts_.state.applied();
       dismissed_.pop_front()) {
    if (Session* session = sessions_.find(dismissed_.front().second))
      hang_up(*session, fmt::format("the key {} is no longer in the permissions",
                                    quote(session->rights->name)));
  }
  reading_room_.flush();
  switchboard_.flush();
  surveys_.flush(parts_.now);
  feeds_.pump();
  parts_.counts.delivery += feeds_.take_counts();
  if (const std::size_t losses = feeds_.take_losses(); losses > 0) {
    parts_.out.warnings.push_back(
        fmt::format("{} batch(es) are damaged on every broker; subscribers see a gap", losses));
  }
  enforce_retention();
  report_claims();
}

void Service::enforce_retention() {
  const topics::State& state = parts_.state;
  if (state.applied() < last_trim_) return;
  const bool over_budget = is_over_budget(state, parts_.limits, parts_.history_bytes);
  if (parts_.now < next_retention_check_ && !over_budget) return;
  if (over_budget && !std::exchange(warned_of_budget_, true)) {
    parts_.out.warnings.push_back(
        fmt::format("the history has reached {}, so the largest topics are being trimmed",
                    state.usage().batches > parts_.limits.max_batches ? "--max-batches"
                                                                      : "half of --disk-budget"));
  }
  const auto topics = static_cast<std::int64_t>(state.histories().size());
  next_retention_check_ =
      parts_.now + std::max(retention_interval, topics * retention_interval_per_topic);
  const auto trims = plan_trims(state, parts_.limits, parts_.history_bytes, parts_.ages);
  if (!trims.empty()) last_trim_ = desk_.trim(trims);
}

void Service::report_claims() {
  if (reported_claims_ && reranked_topics_.empty()) return;
  ClaimsUpdate update{.complete = !std::exchange(reported_claims_, true)};
  for (const std::string& topic : std::exchange(reranked_topics_, {})) {
    if (wire::Seat::named(topic)) continue;
    std::vector<wire::ClaimReport> claims = report_owners(parts_.state, topic).claims;
    std::erase_if(claims, [](const wire::ClaimReport& claim) { return !claim.live; });
    update.topics.emplace(topic, std::move(claims));
  }
  parts_.out.claims = std::move(update);
}

void Service::describe(Vitals& vitals) {
  vitals.clients = sessions_.count_connected();
  vitals.subscriptions = feeds_.subscriptions();
  vitals.lag = feeds_.lag();
  if (const Session* slowest = sessions_.find(vitals.lag.connection))
    vitals.slowest_client = slowest->identity.name;
}

std::vector<Pool> Service::pools_of(const Service* service) {
  const bool serves = service != nullptr;
  return {
      {"publish", serves ? service->desk_.unanswered_bytes() : 0, publish_pool_bytes},
      {"delivery", serves ? service->feeds_.in_transit_bytes() : 0, delivery::Feeds::pool_bytes},
      {"requests", serves ? service->switchboard_.held_bytes() : 0, Switchboard::pool_bytes}};
}

}  // namespace tanist::node
