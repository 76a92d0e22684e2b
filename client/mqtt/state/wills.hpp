#pragma once

#include <map>
#include <set>

#include "client/mqtt/state/records.hpp"

namespace tanist::mqtt {

enum class WillStage : std::uint8_t {
  armed,       // Its connection is there.
  superseded,  // Its client id has a newer connection, and its own gateway has yet to answer.
  delayed,
  due,
};
constexpr WillStage last_of(WillStage) { return WillStage::due; }

struct PendingWill {
  Will will;
  ProducerId producer;  // Its own, since the session's has had later sequences (M3).
  GatewayId gateway;    // That of its connection, and once it is due the one that publishes it.
  WillStage stage = WillStage::armed;
  Offset stage_since{};  // The record that has made it superseded or due.
  Duration due_at{};
};

/// The wills of all connections, until each is published or dropped. Times are the table's.
class Wills {
 public:
  /// The record that is being applied.
  struct Cause {
    GatewayId author;
    Offset record;
  };

  void add(const ConnectionKey& key, PendingWill will);
  void drop(const ConnectionKey& key);

  void on_disconnected(const ConnectionKey& key, Duration now, Cause cause);
  void on_reconnected(const ConnectionKey& old, Offset epoch, bool keeps_session);
  void on_session_ended(const ConnectionKey& key, Cause cause);
  void on_time(Duration now, Cause cause);

  /// A gateway that has not answered since that heartbeat of `author` had no connection to lose.
  void drop_superseded_before(Offset heartbeat, GatewayId author);
  void on_gateway_died(GatewayId dead, GatewayId survivor);

  /// Whether a will of this client id's earlier connections may be about to be published.
  bool is_unsettled(const std::string& client_id) const;

  const std::set<ConnectionKey>& due() const { return due_; }
  const std::map<ConnectionKey, PendingWill>& all() const { return wills_; }
  std::size_t bytes() const { return bytes_; }

 private:
  std::optional<PendingWill> take(const ConnectionKey& key);
  bool is_at(const ConnectionKey& key, WillStage stage) const;
  void make_due(const ConnectionKey& key, Cause cause);

  std::map<ConnectionKey, PendingWill> wills_;
  std::set<ConnectionKey> superseded_;
  std::set<std::pair<Duration, ConnectionKey>> delayed_;
  std::set<ConnectionKey> due_;
  std::size_t bytes_ = 0;
};

}  // namespace tanist::mqtt
