#pragma once

#include "broker/delivery/subscriptions.hpp"
#include "broker/node/sessions.hpp"
#include "broker/topics/metadata.hpp"

namespace tanist::node {

/// Passes requests to the replier that owns their topic, and its replies back. None of it is
/// logged: after a failover callers ask again, and repliers know what they have answered. A request
/// is held until it is answered, for the standby. Borrows all that it is given.
class RequestRouter {
 public:
  /// Beyond it, requests are refused. It may be overrun by one.
  static constexpr std::size_t pool_bytes = 128_MiB;

  RequestRouter(const topics::Metadata& pending, const topics::Limits& limits, Sessions& sessions,
                delivery::Replies& out)
      : pending_(pending), limits_(limits), sessions_(sessions), out_(out) {}

  /// An error is a breach of the protocol.
  Result<> call(const Session& caller, const wire::Call& call);
  Result<> on_return(const Session& replier, const wire::Return& reply);

  void cancel(wire::CallId call);
  void cancel_all(SessionId caller);

  /// Follows the changes of owner, and hands on what repliers have room for.
  void flush();

  std::size_t held_bytes() const { return held_bytes_; }

 private:
  struct Request {
    std::string topic;
    std::uint64_t number;  // In the order of arrival.
    Bytes batch;
    bool was_handed = false;
  };

  /// The requests for one topic.
  struct TopicQueue {
    std::map<std::uint64_t, wire::CallId> waiting;
    std::size_t held_bytes = 0;

    std::pair<topics::ClaimKey, std::optional<ConnectionId>> replier{};
    std::map<wire::CallId, std::size_t> handed;  // With their costs, even if cancelled since.
    std::size_t handed_bytes = 0;
  };

  void route(const std::string& topic, TopicQueue& queue);
  void take_back(TopicQueue& queue);
  void answer(wire::CallId call, wire::Returned returned);

  const topics::Metadata& pending_;
  const topics::Limits& limits_;
  Sessions& sessions_;
  delivery::Replies& out_;
  std::map<wire::CallId, Request> requests_;
  std::map<std::string, TopicQueue> queues_;
  std::size_t held_bytes_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace tanist::node
