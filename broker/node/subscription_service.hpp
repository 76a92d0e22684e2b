#pragma once

#include <deque>

#include "broker/node/client_service.hpp"
#include "broker/node/effects.hpp"
#include "broker/node/read_index_queue.hpp"

namespace tanist::node {

/// The part of a broker that serves subscriptions, which is the same on a leader and on a follower.
/// Borrows all that it is given.
class SubscriptionService {
 public:
  struct Dependencies {
    const topics::Limits& limits;
    const Clocks& clocks;
    history::Store& store;
    const delivery::RelayBuffer& relays;
    Counts& counts;
    Effects& out;
  };

  SubscriptionService(const Dependencies& dependencies, Sessions& sessions,
                      ReadIndexQueue::Handlers handlers);

  delivery::Subscriptions& subscriptions() { return subscriptions_; }
  SeekQueue& seeks() { return seeks_; }
  ReadIndexQueue& reads() { return reads_; }

  /// Nothing if the request is not about subscriptions. An error is a breach of the protocol.
  std::optional<Result<>> handle(Session& session, const wire::Request& request);
  void enforce_rights(const Session& session);
  void drop(ConnectionId connection);

  // Each returns whether it has work left for a later slice.
  bool open(bool may_take_slice);
  bool deliver();

  void describe(Stats& stats);
  void describe(TopicView& view);

 private:
  void name_clients(std::vector<delivery::SubscriberReport>& subscribers);
  void remember_if_behind(const Session& session);

  Dependencies deps_;
  Sessions& sessions_;
  delivery::Subscriptions subscriptions_;
  SeekQueue seeks_;
  ReadIndexQueue reads_;
  std::deque<std::pair<Instant, delivery::SubscriberReport>> timed_out_;
};

}  // namespace tanist::node
