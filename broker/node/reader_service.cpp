#include "broker/node/reader_service.hpp"

namespace tanist::node {
namespace {

/// The answer to a ticket may be lost.
constexpr Duration ask_again_after = 300ms;

}  // namespace

ReaderService::ReaderService(const SubscriptionService::Dependencies& dependencies,
                             std::uint64_t first_ticket)
    : deps_(dependencies),
      asked_(first_ticket),
      confirmed_{first_ticket},
      reading_(deps_, sessions_,
               {.request_round = [this] { return next_ticket(); },
                .confirmed = [this] { return confirmed_; }}) {}

void ReaderService::admit(ConnectionId connection, const wire::Hello& hello,
                          const SharedRights& rights, const wire::Welcome& welcome) {
  if (serves(connection)) return hang_up(connection, "a second Hello");
  if (const Result<> named = check_identity(hello.identity); !named)
    return hang_up(connection, named.error().message);
  if (sessions_.all().size() >= deps_.limits.max_sessions) return hang_up(connection, "");

  // A reader has no claims, so nothing outlives its connection.
  Session& session = sessions_.find_or_add(SessionId{raw(connection)}, deps_.clocks.now);
  sessions_.attach(session, connection);
  session.identity = hello.identity;
  session.rights = rights;
  deps_.out.replies.push_back({connection, welcome});
}

void ReaderService::on_rights(ConnectionId connection, const SharedRights& rights) {
  Session& session = *sessions_.find(connection);
  session.replace_rights(rights);
  reading_.enforce_rights(session);
  if (!rights) hang_up(connection, "its key is not in the permissions");
}

void ReaderService::on_request(ConnectionId connection, const wire::Request& request) {
  Session* session = sessions_.find(connection);
  if (session == nullptr) return hang_up(connection, "");
  session->heard_at = deps_.clocks.now;
  const auto* subscribe = std::get_if<wire::Subscribe>(&request);
  const bool is_durable = subscribe != nullptr && !subscribe->interest.durable.empty();
  const auto handled = is_durable ? std::nullopt : reading_.handle(*session, request);
  if (!handled) return hang_up(connection, "a follower serves only plain subscriptions");
  if (!*handled) hang_up(connection, handled->error().message);
}

void ReaderService::on_heard(ConnectionId connection) {
  if (Session* session = sessions_.find(connection)) session->heard_at = deps_.clocks.now;
}

void ReaderService::on_closed(ConnectionId connection) {
  Session* session = sessions_.find(connection);
  if (session == nullptr) return;
  reading_.drop(connection);
  sessions_.detach(*session);
  sessions_.all().erase(SessionId{session->id});
}

void ReaderService::hang_up(ConnectionId connection, std::string reason) {
  deps_.out.hang_ups.push_back({connection, std::move(reason)});
  on_closed(connection);
}

void ReaderService::on_applied(const topics::Change& change) {
  // Or the next broker would take a reader's later entries for those of another branch.
  const topics::State& state = deps_.store.state();
  if (state.has_just_begun_epoch()) {
    for (const ConnectionId connection : connections())
      deps_.out.replies.push_back({connection, wire::EpochBegan{state.lineage().epochs}});
  }
  if (change.kind != topics::Change::Kind::none) reading_.subscriptions().on_change(change.target);
}

void ReaderService::tick() {
  const Instant now = deps_.clocks.now;
  for (const ConnectionId connection : connections()) {
    if (now - sessions_.find(connection)->heard_at >= deps_.limits.session_timeout)
      hang_up(connection, "");
  }
  if (confirmed_.round != asked_ && now - asked_at_ >= ask_again_after) next_ticket();
  reading_.subscriptions().measure_lag(wire::timestamp_of(deps_.clocks.wall_time));
}

bool ReaderService::flush(bool may_take_slice) {
  const bool is_opening = reading_.open(may_take_slice);
  return reading_.deliver() || is_opening;
}

std::uint64_t ReaderService::next_ticket() {
  asked_at_ = deps_.clocks.now;
  return ++asked_;
}

void ReaderService::on(const wire::Commit& commit) {
  if (commit.read_ticket > confirmed_.round && commit.read_ticket <= asked_)
    confirmed_ = {commit.read_ticket, commit.commit};
}

wire::ReaderStatus ReaderService::status() {
  const std::size_t readers = sessions_.all().size();
  return {readers<deps_.limits.max_sessions, readers> 0, reading_.subscriptions().count(), asked_};
}

}  // namespace tanist::node
