#pragma once

#include <set>

#include "broker/node/claim_desk.hpp"
#include "broker/node/effects.hpp"
#include "broker/node/roster.hpp"
#include "broker/topics/state.hpp"

namespace tanist::node {

/// One unbroken spell of serving clients. It begins when the leader has applied its whole log, and
/// ends when it stops taking proposals. Clients then say everything again to the next one.
class Service {
 public:
  /// All of it is borrowed from the node.
  struct Parts {
    BrokerId self;
    Epoch epoch;
    const topics::Limits& limits;
    const topics::State& state;
    const Roster& roster;
    storage::Log& log;
    replication::Leader& leader;
    const Instant& now;
    const WallTime& wall_time;
    std::size_t history_bytes;
    Effects& out;
  };

  explicit Service(const Parts& parts);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  Epoch epoch() const { return parts_.epoch; }
  std::vector<ConnectionId> connections();

  void admit(ConnectionId connection, const wire::Hello& hello);
  void on_request(ConnectionId connection, const wire::Request& request);
  void on_heard(ConnectionId connection);
  void on_closed(ConnectionId connection);
  void on_applied(const topics::Change& change);
  void tick();
  void flush();

 private:
  /// A subscription or a query, which waits until the leader knows that it still leads.
  struct Read {
    std::uint64_t round;
    ConnectionId connection;
    wire::Request request;
  };

  Result<> handle(Session& session, ConnectionId connection, const wire::Request& request);
  void read_later(Session& session, ConnectionId connection, const wire::Request& request);
  void hear(Session& session);
  void grant_window(Session& session);
  void disconnect(Session& session);
  void hang_up(Session& session, std::string reason);

  void serve_reads();
  wire::Reply serve(ConnectionId connection, const wire::Subscribe& request);
  wire::Reply serve(const wire::Query& query);
  void enforce_retention();
  void report_claims();

  Parts parts_;
  Sessions sessions_;
  ClaimDesk desk_;
  delivery::Feeds feeds_;
  std::deque<Read> reads_;  // Bounded through each session's `unanswered_bytes`.
  std::set<std::string> reranked_topics_;
  bool reported_claims_ = false;
  std::size_t windows_granted_ = 0;
  Instant next_review_{};
  Instant next_retention_check_{};
  Index last_trim_{};
  bool warned_of_budget_ = false;
};

}  // namespace tanist::node
