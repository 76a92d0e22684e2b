#pragma once

#include "broker/history/seek.hpp"
#include "broker/node/claim_service.hpp"

namespace tanist::node {

/// Makes, moves, holds and deletes durable subscriptions. `delivery::Subscription` serves their
/// messages. Borrows all that it is given.
class DurableService {
 public:
  DurableService(const topics::Limits& limits, const topics::State& state, Proposer& proposer,
                 ClaimService& claims);

  /// What must be sought before a new durable or group is made, or before `seek`.
  history::Seek seek_for(const Rights& rights, const wire::Claim& request) const;
  history::Seek seek_for(const Rights& rights, const wire::AskSeekDurable& request) const;

  Result<std::vector<wire::TopicPosition>> positions_at(const std::string& pattern,
                                                        wire::Start start,
                                                        const history::Seek& seek) const;

  /// Before a new claim: makes the subscription if need be, and its hold.
  Result<> prepare(const Rights& rights, const topics::DurableId& id, const wire::Claim& request,
                   const history::Seek& seek);

  /// Gives a slice of topics their first positions, in a subscription that matches many.
  void go_on_positioning();
  bool is_positioning() const { return !unpositioned_.empty(); }

  void acknowledge(Session& session, const wire::Acknowledge& request);

  // Each acts on all the subscriptions of that name that the key may. The first two act on none if
  // one of them is in use.
  Result<> remove(const Rights& rights, const std::string& name);
  Result<> seek(const Rights& rights, const wire::AskSeekDurable& request,
                const history::Seek& seek);
  Result<> release(const Rights& rights, const std::string& name);

 private:
  using Ids = std::vector<topics::DurableId>;

  /// An error if the key may change none of them, although it sees some.
  Result<Ids> find(const Rights& rights, const std::string& name) const;
  Result<> check_unused(const Ids& ids) const;
  void position(const topics::DurableId& id, topics::Unpositioned rest);
  void end_claims(const topics::DurableId& id);

  const topics::Limits& limits_;
  const topics::State& state_;
  Proposer& proposer_;
  const topics::Metadata& pending_ = proposer_.pending();
  ClaimService& claims_;
  std::deque<topics::DurableId> unpositioned_;
};

}  // namespace tanist::node
