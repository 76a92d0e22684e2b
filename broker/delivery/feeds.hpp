#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "broker/storage/log.hpp"
#include "broker/topics/limits.hpp"
#include "broker/topics/state.hpp"
#include "coordination/wire/client_protocol.hpp"

namespace tanist::delivery {

struct ClientSend {
  ConnectionId to;
  wire::Reply reply;
};

/// All of a leader's subscriptions. Each is only a cursor into the log and some credit, so a slow
/// subscriber costs no memory: it falls behind, and is later served from disk.
/// Borrows all that it is given.
class Feeds {
 public:
  Feeds(const topics::State& state, storage::Log& log, const topics::Limits& limits)
      : state_(state), log_(log), limits_(limits) {}

  std::size_t count(ConnectionId connection) const;
  wire::Subscribed subscribe(ConnectionId connection, const wire::Subscribe& request);
  void unsubscribe(ConnectionId connection, HandleId subscription);
  void drop(ConnectionId connection);

  /// The application has consumed deliveries of one subscription.
  void on_credit(ConnectionId connection, const wire::Credit& credit);

  /// Deliveries have left the broker's memory and reached the client's.
  void on_received(ConnectionId connection, std::uint64_t bytes);

  /// The topic has more messages, or was deleted.
  void on_messages(const std::string& topic);

  /// How many kept batches have been passed over since the last call, because no broker has them.
  std::size_t take_losses() { return std::exchange(losses_, 0); }

  /// Delivers what credit and windows allow, a batch from each subscription in turn.
  void pump(std::vector<ClientSend>& out);

 private:
  struct Cursor {
    std::string topic;
    Generation generation;
    Offset next;
    std::int64_t credit_bytes;   // Below zero after a batch that was larger than the rest of it.
    std::size_t sent_bytes = 0;  // Of the next batch, if that goes in parts.
    bool queued = false;
  };

  struct Reader {
    std::map<HandleId, Cursor> cursors;
    std::deque<HandleId> queue;  // The cursors that may have something to deliver, each once.
    std::size_t in_transit_bytes = 0;
  };

  enum class Step { delivered, idle, awaiting_disk };

  Cursor* find(ConnectionId connection, HandleId subscription);
  void enqueue(ConnectionId connection, HandleId subscription);
  void pump(ConnectionId connection, Reader& reader, std::vector<ClientSend>& out);
  Step step(HandleId subscription, Cursor& cursor, wire::Reply& reply);
  wire::Reply deliver(HandleId subscription, Cursor& cursor, const storage::Entry& entry) const;
  std::size_t window_bytes() const;

  const topics::State& state_;
  storage::Log& log_;
  const topics::Limits& limits_;
  std::map<ConnectionId, Reader> readers_;
  std::set<ConnectionId> active_;
  std::size_t losses_ = 0;
  std::map<std::string, std::set<std::pair<ConnectionId, HandleId>>> audiences_;
};

}  // namespace tanist::delivery
