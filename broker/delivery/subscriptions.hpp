#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "broker/delivery/subscription.hpp"

namespace tanist::delivery {

struct ClientSend {
  ConnectionId to;
  wire::Reply reply;
};
using Replies = std::vector<ClientSend>;

/// All of a broker's subscriptions. It wakes those that a change concerns, and shares each
/// connection out among them. Borrows all that it is given.
class Subscriptions {
 public:
  /// Connections' windows are equal shares of this.
  static constexpr std::size_t pool_bytes = 64_MiB;

  Subscriptions(history::Store& store, const RelayBuffer& relays, const topics::Limits& limits,
                Counts& counts, Replies& out)
      : sources_{store.state(), store, relays, limits, counts}, out_(out) {}

  /// Answers with `Subscribed`, or with a refusal that names a limit. For a subscription that
  /// matches many topics, that takes some slices, and so does freeing it.
  void subscribe(ConnectionId connection, SessionId session, wire::Subscribe request,
                 history::Seek seek);
  bool needs_slice() const { return !opening_.empty() || !ended_.empty(); }
  void take_slice();
  void unsubscribe(ConnectionId connection, HandleId id);
  void drop(ConnectionId connection);

  /// Refuses each of the connection's subscriptions whose pattern fails `check`.
  void enforce_rights(ConnectionId connection,
                      const std::function<Result<>(const std::string&)>& check);

  /// The application has consumed deliveries of one subscription.
  void on_credit(ConnectionId connection, const wire::Credit& credit);

  /// Deliveries have left the broker's memory and reached the client's.
  void on_received(ConnectionId connection, std::uint64_t bytes);

  /// The target has more messages or other claims, or was deleted.
  void on_change(const topics::Target& target);

  /// How many kept ranges have been passed over since the last call, because no broker has them.
  std::size_t take_losses() { return std::exchange(sources_.losses, 0); }

  /// Delivers what credit and windows allow, a batch from each subscription in turn. Returns
  /// whether it has left some for the next call, so that a replay holds up nobody.
  bool pump();

  std::size_t count() const { return count_; }
  std::size_t in_transit_bytes() const { return in_transit_bytes_; }

  /// There may be millions of cursors, so each call looks at a few. `lag` is that of the last whole
  /// round.
  void measure_lag(wire::Timestamp now);
  const Lag& lag() const { return lag_; }

  /// At most `most` of those that read the topic, and are not durable.
  std::vector<SubscriberReport> readers_of(const std::string& topic, std::size_t most,
                                           wire::Timestamp now);

 private:
  using Key = std::pair<ConnectionId, HandleId>;

  /// A frame on its way to a client.
  struct InTransit {
    std::size_t bytes;
    HandleId subscription;
    std::uint64_t messages;
  };

  struct Reader {
    std::map<HandleId, Subscription> subscriptions;
    std::deque<HandleId> queue;        // The subscriptions that may have something to deliver,
    std::set<HandleId> queued;         // each once.
    std::deque<InTransit> in_transit;  // Bounded by the window.
    std::size_t in_transit_bytes = 0;
    std::size_t topics = 0;  // That its subscriptions follow.
  };

  /// A round of `measure_lag` that is under way.
  struct Round {
    Key next{};
    Subscription::LagCount count{};
    Lag lag{};
  };

  Subscription* find(Key key);
  void go_on(Key key, std::size_t& steps, const std::string* woken = nullptr);
  static void note_receipt(Reader& reader, std::size_t bytes);
  void list_lag(Key key, const Subscription& subscription, std::uint64_t lag, wire::Timestamp now);
  void unlist(const topics::Target& target, Key key);
  void refuse(Key key, const Error& why);
  const std::vector<Key>& wildcards_matching(const std::string& topic);
  void enqueue(Key key);
  bool pump(ConnectionId connection, Reader& reader);

  Sources sources_;
  Replies& out_;
  std::map<ConnectionId, Reader> readers_;
  std::set<ConnectionId> active_;
  std::set<Key> opening_;
  Key opened_last_{};
  std::deque<std::map<HandleId, Subscription>::node_type>
      ended_;  // They have many cursors to free.
  std::map<topics::Target, std::set<Key>> by_target_;
  std::set<Key> wildcards_;
  std::map<std::string, std::vector<Key>> matched_;  // Remembered until `wildcards_` changes.
  std::size_t count_ = 0;
  std::size_t in_transit_bytes_ = 0;
  Round round_;
  Lag lag_;
};

}  // namespace tanist::delivery
