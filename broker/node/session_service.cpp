#include "broker/node/session_service.hpp"

#include "coordination/base/text.hpp"

namespace tanist::node {

namespace {

constexpr std::size_t smallest_crowd = 100;
constexpr Duration longest_lull = 300ms;
constexpr Duration longest_return = 5s;

}  // namespace

SessionService::SessionService(const topics::Limits& limits, const Instant& now, Sessions& sessions,
                               const Proposer& proposer, ClaimService& claims, Effects& out,
                               std::function<void(const Session&)> on_disconnect)
    : limits_(limits),
      now_(now),
      sessions_(sessions),
      proposer_(proposer),
      claims_(claims),
      out_(out),
      on_disconnect_(std::move(on_disconnect)) {
  // Every claim gets a fresh lease, so a standby that reconnects first takes nothing from the
  // owner (P5).
  for (const auto& [key, claim] : proposer.pending().claims())
    sessions_.find_or_add(key.session, now).lapsed |= claim.revives_when_heard();
  inherited_ = sessions_.all().size();
}

Session* SessionService::admit(ConnectionId connection, const wire::Hello& hello) {
  const auto refuse = [&](std::string reason) {
    out_.hang_ups.push_back({connection, std::move(reason)});
    return nullptr;
  };
  if (const Result<> named = check_identity(hello.identity); !named)
    return refuse(named.error().message);
  const Session* known = sessions_.find(hello.session);
  if (known == nullptr && sessions_.all().size() >= limits_.max_sessions) {
    const std::string reason = fmt::format(
        "the cluster has its limit of {} clients (--max-sessions)", limits_.max_sessions);
    out_.replies.push_back(
        {connection, wire::Refusal{HandleId{}, reason, wire::RefusalCode::other}});
    return refuse(reason);
  }
  if (Session* greeted = sessions_.find(connection)) {
    hang_up(*greeted, "a second Hello");
    return nullptr;
  }
  if (known != nullptr && known->attempt >= hello.attempt) return refuse("");

  if (known != nullptr && known->attempt == 0) returned_at_ = now_;
  Session& session = sessions_.find_or_add(hello.session, now_);
  if (session.connection) out_.hang_ups.push_back({*session.connection, ""});
  disconnect(session);
  sessions_.attach(session, connection);
  session.attempt = hello.attempt;
  session.identity = hello.identity;
  return &session;
}

void SessionService::hear(Session& session) {
  session.heard_at = now_;
  if (session.lapsed) claims_.revive(session);
}

void SessionService::on_closed(Session& session) {
  // On a long link a client may give up on a broker just as that wins, and is then not dead.
  const bool has_gone = session.has_spoken;
  disconnect(session);
  if (has_gone) claims_.suspend(session, Duration::max(), topics::Cause::disconnected);
  if (proposer_.pending().count_claims_of(session.id) == 0)
    sessions_.all().erase(SessionId{session.id});
}

void SessionService::disconnect(Session& session) {
  on_disconnect_(session);
  sessions_.detach(session);
}

void SessionService::hang_up(Session& session, std::string reason) {
  if (!session.connection) return;
  out_.hang_ups.push_back({*session.connection, std::move(reason)});
  on_closed(session);
}

/// While a crowd is still streaming back after a failover, one that is missing is probably in line.
bool SessionService::is_crowd_returning() const {
  return inherited_ >= smallest_crowd && now_ - returned_at_ < longest_lull &&
         now_ - began_at_ < longest_return;
}

void SessionService::check_leases() {
  if (is_crowd_returning()) return;
  std::vector<SessionId> expired;
  for (auto& [id, session] : sessions_.all()) {
    const Duration silence = now_ - session.heard_at;
    if (silence >= session.next_review) claims_.suspend(session, silence, topics::Cause::silent);
    if (silence >= limits_.session_timeout) expired.push_back(id);
  }
  for (const SessionId id : expired) {
    Session& session = *sessions_.find(id);
    claims_.expire(session);
    hang_up(session, "");
    sessions_.all().erase(id);
  }
}

void SessionService::flush() {
  for (; !dismissed_.empty() && proposer_.is_applied(dismissed_.front().first);
       dismissed_.pop_front()) {
    if (Session* session = sessions_.find(dismissed_.front().second))
      hang_up(*session, fmt::format("the key {} is no longer in the permissions",
                                    quote(session->rights->name)));
  }
}

}  // namespace tanist::node
