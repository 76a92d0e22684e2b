#pragma once

#include "broker/delivery/subscriptions.hpp"
#include "broker/node/sessions.hpp"

namespace tanist::node {

/// Asks every connected client what it is doing, for one that wants to know. Borrows all that it is
/// given.
class Surveys {
 public:
  Surveys(const topics::State& state, Sessions& sessions, delivery::Replies& out)
      : state_(state), sessions_(sessions), out_(out) {}

  void begin(const Session& asker, HandleId query, Instant deadline);
  void on_response(const Session& client, const wire::SurveyResponse& response);
  void on_gone(SessionId client);

  /// Reports on those that all have answered, or whose time is up.
  void flush(Instant now);

 private:
  struct Survey {
    ConnectionId asker;
    HandleId query;
    Instant deadline;
    std::map<SessionId, wire::ClientReport> clients{};
    std::set<SessionId> awaited{};
    std::size_t activities = 0;
  };

  const topics::State& state_;
  Sessions& sessions_;
  delivery::Replies& out_;
  std::map<std::uint64_t, Survey> surveys_;
  std::uint64_t begun_ = 0;
};

}  // namespace tanist::node
