#pragma once

#include "broker/node/claim_reporter.hpp"
#include "broker/node/durable_service.hpp"
#include "broker/node/fair_queue.hpp"
#include "broker/node/group_service.hpp"
#include "broker/node/job_service.hpp"
#include "broker/node/lag_monitor.hpp"
#include "broker/node/membership_service.hpp"
#include "broker/node/placement.hpp"
#include "broker/node/publish_service.hpp"
#include "broker/node/query_service.hpp"
#include "broker/node/request_router.hpp"
#include "broker/node/session_service.hpp"
#include "broker/node/subscription_service.hpp"

namespace tanist::node {

/// All that a leader does for clients: it owns the services, and routes each request to one. It
/// begins when the leader has applied its whole log, and ends when that stops taking proposals.
/// Borrows all that it is given.
class Service final : public ClientService {
 public:
  Service(const Config& config, const Clocks& clocks, history::Store& store,
          delivery::RelayBuffer& relay_buffer, replication::Leader& leader,
          const BrokerDirectory& brokers, Counts& counts, Effects& out, StatusSource status);

  Epoch epoch() const { return epoch_; }

  /// Handles some of the requests that wait because their clients have sent very many.
  void take_turn() { turns_.take_turn(); }

  void admit(ConnectionId connection, const wire::Hello& hello, const SharedRights& rights,
             const wire::Welcome& welcome) override;
  void on_rights(ConnectionId connection, const SharedRights& rights) override;
  void on_request(ConnectionId connection, const wire::Request& request) override;
  void on_heard(ConnectionId connection) override;
  void on_closed(ConnectionId connection) override;
  void on_applied(const topics::Change& change) override;
  void on_relayed(const std::string& topic) override { reading_.subscriptions().on_change(topic); }
  void tick() override;
  bool flush(bool may_take_slice) override;
  void describe(Stats& stats) override;
  void describe(TopicView& view) override { reading_.describe(view); }

 private:
  void handle(ConnectionId connection, const wire::Request& request);
  Result<> route(Session& session, const wire::Request& request);
  Result<> route(Session& session, const wire::Query& query);
  void answer(Session& session, HandleId query, const Result<>& done);
  void claim(Session& session, const wire::Claim& request);
  Result<> prepare(const Rights& rights, const topics::Terms& terms, const wire::Claim& request,
                   const history::Seek& seek);
  topics::LeaderConditions conditions() const { return {clocks_.wall_time, leader_.has_room()}; }
  history::BacklogCount::Sources backlog_sources() const;
  void on_disconnect(const Session& session);
  Result<> place(const Session& session, const wire::AskPlacement& request);

  const topics::Limits& limits_;
  const Clocks& clocks_;
  history::Store& store_;
  const topics::State& state_ = store_.state();
  const replication::Leader& leader_;
  Epoch epoch_;  // A copy, since it is asked for after the leader has gone.
  Effects& out_;

  Proposer proposer_;
  RelayOffsets relay_offsets_;
  ClaimService claims_;
  SessionService session_service_;
  RetentionService retention_;
  FollowerFeeds followers_;
  RelayService relays_;
  PublishService publishes_;
  DurableService durables_;
  GroupService groups_;
  JobService jobs_;
  LagMonitor lags_;
  MembershipService membership_;
  PlacementService placements_;
  SubscriptionService reading_;
  Surveys surveys_;
  BackupService backups_;
  QueryService queries_;
  RequestRouter requests_;
  ClaimReporter claim_reporter_;
  FairQueue turns_{std::bind_front(&Service::handle, this)};
  Instant next_review_{};
};

}  // namespace tanist::node
