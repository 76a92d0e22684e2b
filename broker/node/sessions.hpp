#pragma once

#include <map>
#include <optional>

#include "broker/node/rights.hpp"
#include "coordination/base/names.hpp"
#include "coordination/wire/queries.hpp"

namespace tanist::node {

/// What a broker knows of one client. None of it is replicated.
struct Session {
  SessionId id;
  Instant heard_at;
  std::optional<ConnectionId> connection{};
  std::uint64_t attempt = 0;
  wire::Identity identity{};
  SharedRights rights{};   // From its first Hello to this leader.
  Duration next_review{};  // Silence shorter than this changes none of its claims.
  bool lapsed = false;     // Some claim of it is suspended, and revives when it is heard.
  std::size_t unanswered_bytes = 0;
  Index held_until{};  // The entry that its last reply waits for.
  std::size_t waiting_queries = 0;
  std::size_t window_bytes = 0;  // The last `PublishWindow` sent on this connection.
  bool has_spoken = false;       // After its welcome on this connection.

  /// The query whose page of topics is being filled, and what it has so far.
  std::optional<std::pair<HandleId, wire::TopicsReport>> listing{};

  /// Null allows nothing, and keeps the key's name for the refusals.
  void replace_rights(const SharedRights& next) {
    rights = next ? next : std::make_shared<Rights>(Rights{rights->name});
  }
};

inline Result<> check_identity(const wire::Identity& identity) {
  TRY(check_name("client", identity.name));
  return check_name("host", identity.host);
}

/// Sessions by id and by connection.
class Sessions {
 public:
  std::map<SessionId, Session>& all() { return by_id_; }
  std::size_t count_connected() const { return by_connection_.size(); }

  Session* find(SessionId id) {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : &found->second;
  }

  Session* find(ConnectionId connection) {
    const auto found = by_connection_.find(connection);
    return found == by_connection_.end() ? nullptr : find(found->second);
  }

  Session& find_or_add(SessionId id, Instant now) {
    return by_id_.try_emplace(id, Session{id, now}).first->second;
  }

  void attach(Session& session, ConnectionId connection) {
    session.connection = connection;
    by_connection_[connection] = session.id;
  }

  void detach(Session& session) {
    if (session.connection) by_connection_.erase(*session.connection);
    session.connection.reset();
    session.unanswered_bytes = 0;
    session.listing.reset();
    session.waiting_queries = 0;
    session.window_bytes = 0;
    session.has_spoken = false;
  }

 private:
  std::map<SessionId, Session> by_id_;
  std::map<ConnectionId, SessionId> by_connection_;
};

}  // namespace tanist::node
