#pragma once

#include "broker/node/sessions.hpp"
#include "broker/node/stats_topics.hpp"
#include "broker/topics/ages.hpp"
#include "broker/topics/state.hpp"

namespace tanist::node {

struct Clocks {
  Instant now{};  // It counts a stall of the process as one short step.
  WallTime wall_time;
  topics::Ages ages;
};

/// Work that grows with the number of topics goes in slices, of which one begins so often.
constexpr Duration slice_interval = 1500us;

/// What a broker does for clients in one role: all things as the leader, or reading as a follower.
/// It ends with that role, and its clients then say everything again to another.
class ClientService {
 public:
  ClientService() = default;
  ClientService(const ClientService&) = delete;
  ClientService& operator=(const ClientService&) = delete;
  virtual ~ClientService() = default;

  std::vector<ConnectionId> connections() {
    std::vector<ConnectionId> connections;
    for (const auto& [id, session] : sessions_.all()) {
      if (session.connection) connections.push_back(*session.connection);
    }
    return connections;
  }
  bool serves(ConnectionId connection) { return sessions_.find(connection) != nullptr; }

  virtual void admit(ConnectionId connection, const wire::Hello& hello, const SharedRights& rights,
                     const wire::Welcome& welcome) = 0;

  /// Ends what the new rights do not allow, and tells the client why. Null allows nothing, and ends
  /// the connection too.
  virtual void on_rights(ConnectionId connection, const SharedRights& rights) = 0;
  virtual void on_request(ConnectionId connection, const wire::Request& request) = 0;
  virtual void on_heard(ConnectionId connection) = 0;
  virtual void on_closed(ConnectionId connection) = 0;
  virtual void on_applied(const topics::Change& change) = 0;
  virtual void on_relayed(const std::string& topic) = 0;
  virtual void tick() = 0;

  /// Returns whether it has work left for a later slice.
  virtual bool flush(bool may_take_slice) = 0;

  /// Fills in what only a broker that serves has.
  virtual void describe(Stats& stats) = 0;
  virtual void describe(TopicView& view) = 0;

 protected:
  Sessions sessions_;
};

}  // namespace tanist::node
