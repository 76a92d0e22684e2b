#include "broker/node/service.hpp"

#include "coordination/base/overloaded.hpp"

namespace tanist::node {
namespace {

constexpr Duration review_interval = 10ms;

/// What a claim or a question costs while it waits for a seek. Its names have been checked.
constexpr std::size_t waiting_seek_bytes = 2_KiB;

}  // namespace

Service::Service(const Config& config, const Clocks& clocks, history::Store& store,
                 delivery::RelayBuffer& relay_buffer, replication::Leader& leader,
                 const BrokerDirectory& brokers, Counts& counts, Effects& out, StatusSource status)
    : limits_(config.limits),
      clocks_(clocks),
      store_(store),
      leader_(leader),
      epoch_(leader.epoch()),
      out_(out),
      proposer_(leader, state_, sessions_, out.replies),
      relay_offsets_(limits_, proposer_),
      claims_(limits_, proposer_, sessions_, relay_offsets_),
      session_service_(limits_, clocks.now, sessions_, proposer_, claims_, out,
                       std::bind_front(&Service::on_disconnect, this)),
      retention_(config, store, proposer_, relay_offsets_, counts, out.warnings),
      followers_(leader, brokers, relay_buffer, clocks.now, out.for_readers),
      relays_{limits_,        state_,       proposer_,  claims_,
              relay_offsets_, relay_buffer, followers_, counts},
      publishes_(limits_, state_, proposer_, claims_, retention_, relays_, counts, out.replies),
      durables_(limits_, state_, proposer_, claims_),
      groups_(limits_, proposer_, claims_),
      jobs_({.store = store,
             .pending = proposer_.pending(),
             .limits = limits_,
             .now = clocks.now,
             .wall_time = clocks.wall_time,
             .warnings = out.warnings,
             .admit =
                 [this](const std::string& topic, const std::string& publisher, Bytes batch) {
                   return publishes_.admit_for_job(topic, publisher, std::move(batch),
                                                   conditions());
                 }},
            proposer_, claims_, sessions_),
      membership_(config.replication.self, leader, brokers, proposer_),
      placements_(config.replication.self, leader, brokers),
      reading_({limits_, clocks, store, relay_buffer, counts, out}, sessions_,
               {[&leader] { return leader.request_read_index(); },
                [&leader] {
                  return ReadIndexQueue::Confirmed{leader.confirmed_round(), leader.commit()};
                },
                [this](Session& session, wire::Query& query) {
                  return queries_.answer(session, query, clocks_.now);
                }}),
      surveys_(state_, sessions_, out.replies),
      backups_(config.cluster, store, counts.backups),
      queries_{
          config,           state_,   leader,      relay_buffer,
          surveys_,         backups_, out.replies, std::bind_front(&Service::backlog_sources, this),
          std::move(status)},
      requests_(proposer_.pending(), limits_, sessions_, out.replies),
      claim_reporter_(state_, limits_.slice_topics, clocks.now) {}

void Service::admit(ConnectionId connection, const wire::Hello& hello, const SharedRights& rights,
                    const wire::Welcome& welcome) {
  Session* session = session_service_.admit(connection, hello);
  if (session == nullptr) return;
  out_.replies.push_back({connection, welcome});
  // It may repeat its unanswered batches before its claims are answered.
  if (proposer_.pending().count_claims_of(session->id) > 0) publishes_.grant_window(*session);
  on_rights(connection, rights);  // Its claims may date from other permissions.
  session_service_.hear(*session);
}

void Service::on_rights(ConnectionId connection, const SharedRights& rights) {
  Session* session = sessions_.find(connection);
  if (session == nullptr || session->rights == rights) return;
  session->replace_rights(rights);
  claims_.enforce_rights(*session);
  reading_.enforce_rights(*session);
  if (!rights) session_service_.hang_up_on_commit(connection);
}

void Service::on_request(ConnectionId connection, const wire::Request& request) {
  Session* session = sessions_.find(connection);
  if (session == nullptr) {
    // Its session may have ended since the last flush, which is no fault of the client's.
    if (std::ranges::count(out_.hang_ups, connection, &HangUp::connection) == 0)
      out_.hang_ups.push_back({connection, "no Hello came first"});
    return;
  }
  session->has_spoken = true;
  session_service_.hear(*session);
  turns_.add(connection, request);
}

void Service::handle(ConnectionId connection, const wire::Request& request) {
  Session* session = sessions_.find(connection);
  if (session == nullptr) return;
  if (const Result<> handled = route(*session, request); !handled)
    session_service_.hang_up(*session, handled.error().message);
}

Result<> Service::route(Session& session, const wire::Request& request) {
  if (auto handled = reading_.handle(session, request)) return *handled;
  Result<> outcome;
  std::visit(
      Overloaded{
          [&](const wire::Claim& asked) { claim(session, asked); },
          [&](const wire::Publish& publish) {
            outcome = publishes_.publish(session, publish, conditions());
          },
          [&](const wire::Release& release) {
            reading_.seeks().cancel(session, SeekQueue::Kind::claim, release.publisher);
            claims_.release(session, release);
          },
          [&](const wire::AskPlacement& ask) { outcome = place(session, ask); },
          [&](const wire::Acknowledge& acknowledge) {
            durables_.acknowledge(session, acknowledge);
          },
          [&](const wire::Query& query) { outcome = route(session, query); },
          [&](const wire::Call& call) { outcome = requests_.call(session, call); },
          [&](const wire::Cancel& cancel) {
            requests_.cancel({session.id, cancel.call});
          },
          [&](const wire::Return& reply) { outcome = requests_.on_return(session, reply); },
          [&](const wire::SurveyResponse& response) { surveys_.on_response(session, response); },
          [&](const wire::WorkCredit& credit) { jobs_.on_credit(session, credit); },
          [&](const wire::WorkReport& report) { outcome = jobs_.on_report(session, report); },
          [&](const auto&) { outcome = fail(Errc::corrupt, "a Hello is out of place"); },
      },
      request);
  return outcome;
}

Result<> Service::place(const Session& session, const wire::AskPlacement& request) {
  const Result<wire::Placement> placed =
      placements_.place(request, reading_.subscriptions().count(), clocks_.now);
  out_.replies.push_back({*session.connection, placed
                                                   ? wire::Reply(*placed)
                                                   : wire::refusal_of(HandleId{}, placed.error())});
  return placed ? Result<>() : placed.error();
}

void Service::answer(Session& session, HandleId query, const Result<>& done) {
  proposer_.reply_on_commit(
      session,
      done ? wire::Reply(wire::Answer{query, wire::Done{}}) : wire::refusal_of(query, done.error()),
      wire::cost_of({}));
}

Result<> Service::route(Session& session, const wire::Query& query) {
  const auto answer = [&](const Result<>& done) {
    this->answer(session, query.query, done);
    return Result<>();
  };
  const Rights& rights = *session.rights;
  return std::visit(
      Overloaded{
          [&](const wire::AskSetRetention& ask) {
            return answer(retention_.set_retention(rights, ask));
          },
          [&](const wire::AskDelete& ask) { return answer(retention_.delete_topic(rights, ask)); },
          [&](const wire::AskSetStrength& ask) {
            return answer(claims_.set_strength(session, ask));
          },
          [&](const wire::AskDeleteDurable& ask) {
            return answer(durables_.remove(rights, ask.name));
          },
          [&](const wire::AskReleaseDurable& ask) {
            return answer(durables_.release(rights, ask.name));
          },
          [&](const wire::AskSeekDurable& ask) {
            reading_.seeks().run(
                session, SeekQueue::Kind::query, query.query, durables_.seek_for(rights, ask),
                waiting_seek_bytes,
                [this, ask, id = query.query](Session& asker, const history::Seek& found) {
                  this->answer(asker, id, durables_.seek(*asker.rights, ask, found));
                });
            return Result<>();
          },
          [&](const wire::AskSetGroup& ask) { return answer(groups_.change(rights, ask)); },
          [&](const wire::AskRedriveGroup& ask) {
            return answer(groups_.redrive(rights, ask.name));
          },
          [&](const wire::AskDeleteGroup& ask) {
            return answer(groups_.remove(rights, ask.name, [&] { jobs_.forget(ask.name); }));
          },
          [&](const wire::AskUpgrade& ask) { return answer(membership_.change(rights, ask)); },
          [&](const wire::AskAddBroker& ask) { return answer(membership_.change(rights, ask)); },
          [&](const wire::AskRemoveBroker& ask) { return answer(membership_.change(rights, ask)); },
          [&](const auto&) { return reading_.reads().admit(session, query); },
      },
      query.question);
}

void Service::claim(Session& session, const wire::Claim& request) {
  if (session.window_bytes == 0) publishes_.grant_window(session);
  reading_.seeks().run(session, SeekQueue::Kind::claim, request.publisher,
                       durables_.seek_for(*session.rights, request), waiting_seek_bytes,
                       [this, request](Session& asker, const history::Seek& found) {
                         claims_.claim(asker, request, [&](const topics::Terms& terms) {
                           return prepare(*asker.rights, terms, request, found);
                         });
                         jobs_.on_claim(asker, request);
                         if (request.terms.relays())
                           groups_.refuse_workers_if_relayed(request.terms.topic);
                       });
}

Result<> Service::prepare(const Rights& rights, const topics::Terms& terms,
                          const wire::Claim& request, const history::Seek& seek) {
  if (terms.relays) return relays_.prepare(*terms.topic());
  if (const topics::DurableId* id = terms.durable())
    return durables_.prepare(rights, *id, request, seek);
  const topics::GroupId* id = terms.group();
  if (id == nullptr) return {};
  return groups_.prepare(rights, *id, request,
                         [&] { return durables_.positions_at(id->pattern, request.start, seek); });
}

history::BacklogCount::Sources Service::backlog_sources() const {
  return {store_, limits_.retention, retention_.room(), wire::timestamp_of(clocks_.wall_time)};
}

void Service::on_heard(ConnectionId connection) {
  if (Session* session = sessions_.find(connection)) session_service_.hear(*session);
}

void Service::on_closed(ConnectionId connection) {
  turns_.drain(connection);  // A publisher may have gone without waiting for its answers.
  if (Session* session = sessions_.find(connection)) session_service_.on_closed(*session);
}

void Service::on_disconnect(const Session& session) {
  if (session.connection) {
    turns_.drop(*session.connection);
    reading_.drop(*session.connection);
    backups_.drop(*session.connection);
  }
  jobs_.on_disconnect(session);
  requests_.cancel_all(session.id);
  surveys_.on_gone(session.id);
  publishes_.take_window_back(session);
}

void Service::tick() {
  if (clocks_.now < next_review_) return;
  next_review_ = clocks_.now + review_interval;
  for (auto& [id, session] : sessions_.all()) {
    if (session.window_bytes > 0) publishes_.grant_window(session);
  }
  session_service_.check_leases();
  claims_.tick(clocks_.now);
  jobs_.tick();
  backups_.tick(clocks_.now);
  reading_.subscriptions().measure_lag(wire::timestamp_of(clocks_.wall_time));
  lags_.tick(clocks_.now, backlog_sources());
}

void Service::on_applied(const topics::Change& change) {
  if (change.kind != topics::Change::Kind::none) reading_.subscriptions().on_change(change.target);
  if (change.kind == topics::Change::Kind::messages)
    retention_.on_change(std::get<std::string>(change.target), clocks_.now);
  jobs_.on_applied(change);
  if (const std::string* topic = change.reranked_topic()) claim_reporter_.on_reranked(*topic);
}

bool Service::flush(bool may_take_slice) {
  claims_.announce_owners();
  proposer_.flush();
  session_service_.flush();  // After the replies that a dismissed client is owed.
  const bool is_opening = reading_.open(may_take_slice);
  jobs_.flush();
  requests_.flush();
  surveys_.flush(clocks_.now);
  const bool is_delivering = reading_.deliver();  // After `open`, so that a new one need not wait.
  followers_.flush();
  if (may_take_slice) {
    durables_.go_on_positioning();
    retention_.trim_if_due(clocks_.now, clocks_.ages, wire::timestamp_of(clocks_.wall_time));
  }
  out_.claims = claim_reporter_.take(clocks_.now, may_take_slice);
  return !turns_.empty() || is_opening || is_delivering || durables_.is_positioning() ||
         retention_.has_work() || claim_reporter_.has_work(clocks_.now);
}

void Service::describe(Stats& stats) {
  reading_.describe(stats);
  stats.durables = lags_.lags();
  stats.groups = lags_.groups();
  stats.history.room = retention_.room();
  stats.pool_named("publish").bytes = proposer_.unanswered_bytes();
  stats.pool_named("requests").bytes = requests_.held_bytes();
}

}  // namespace tanist::node
