#pragma once

#include "broker/node/subscription_service.hpp"

namespace tanist::node {

/// All that a follower or a learner does for clients: it serves subscriptions from its applied
/// state (F1), for as long as it is current (F3). Borrows all that it is given.
class ReaderService final : public ClientService {
 public:
  /// Tickets count from `first_ticket`. It is random, so that no answer to an earlier run fits.
  ReaderService(const SubscriptionService::Dependencies& dependencies, std::uint64_t first_ticket);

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
  void describe(TopicView& view) override { reading_.describe(view); }
  void describe(Stats& stats) override { reading_.describe(stats); }

  void on(const wire::Commit& commit);

  /// Without `relayed_bytes`.
  wire::ReaderStatus status();

 private:
  void hang_up(ConnectionId connection, std::string reason);
  std::uint64_t next_ticket();

  SubscriptionService::Dependencies deps_;
  std::uint64_t asked_;
  ReadIndexQueue::Confirmed confirmed_;
  Instant asked_at_{};
  SubscriptionService reading_;
};

}  // namespace tanist::node
