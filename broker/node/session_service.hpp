#pragma once

#include "broker/node/claim_service.hpp"
#include "broker/node/effects.hpp"

namespace tanist::node {

/// Admits clients and sends them away, and keeps their leases: the claims of a client that is not
/// heard are suspended, and in the end expire. Borrows all that it is given.
class SessionService {
 public:
  /// `on_disconnect` ends whatever else a session has on the connection that it is about to lose.
  SessionService(const topics::Limits& limits, const Instant& now, Sessions& sessions,
                 const Proposer& proposer, ClaimService& claims, Effects& out,
                 std::function<void(const Session&)> on_disconnect);

  /// Null if the client is refused. Otherwise give it its rights, and then call `hear`.
  Session* admit(ConnectionId connection, const wire::Hello& hello);
  void hear(Session& session);
  void on_closed(Session& session);
  void hang_up(Session& session, std::string reason);

  /// For a client whose key has gone. It is first told that its claims have ended.
  void hang_up_on_commit(ConnectionId connection) {
    dismissed_.emplace_back(proposer_.last_index(), connection);
  }

  void check_leases();
  void flush();

 private:
  void disconnect(Session& session);
  bool is_crowd_returning() const;

  const topics::Limits& limits_;
  const Instant& now_;
  Sessions& sessions_;
  const Proposer& proposer_;
  ClaimService& claims_;
  Effects& out_;
  std::function<void(const Session&)> on_disconnect_;
  std::deque<std::pair<Index, ConnectionId>> dismissed_;

  Instant began_at_ = now_;
  std::size_t inherited_ = 0;   // The sessions that had claims when it began.
  Instant returned_at_ = now_;  // When the last of those came back.
};

}  // namespace tanist::node
