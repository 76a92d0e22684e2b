#pragma once

#include <map>

#include "coordination/transport/dialer.hpp"
#include "coordination/wire/peer_protocol.hpp"

namespace tanist::server {

/// This broker's outgoing connections to the others: one per lane, made as soon as an endpoint is
/// known and remade when they close. They carry frames one way. Loop thread only.
class Peers {
 public:
  /// `hello` says who we are; its `to` and `lane` are filled in for each connection.
  /// `on_removed` is called when a peer answers that this broker is no longer a member.
  Peers(transport::Loop& loop, wire::PeerHello hello, std::optional<Credentials> credentials,
        transport::Task on_removed)
      : loop_(loop),
        hello_(std::move(hello)),
        credentials_(std::move(credentials)),
        on_removed_(std::move(on_removed)) {}

  std::size_t count() const { return links_.size() / 2; }
  bool knows(BrokerId peer) const { return links_.contains({peer, wire::Lane::control}); }
  void forget(BrokerId peer);

  /// Also redials at once, since news of a peer usually means that it has just started.
  void set_endpoint(BrokerId peer, const std::string& endpoint);

  /// Drops that connection, with whatever it has yet to send, and dials it anew.
  void redial(BrokerId peer, wire::Lane lane);

  /// Dropped if there is no connection.
  void send(BrokerId peer, const wire::PeerMessage& message, Level level);
  void flush();

 private:
  struct Link {
    explicit Link(transport::Loop& loop) : redial(loop) {}

    std::string endpoint;
    std::optional<transport::Dialer> dialer;
    transport::Timer redial;
    int handshake_failures = 0;
    std::string obstacle;  // The last one that was logged.
  };
  using Key = std::pair<BrokerId, wire::Lane>;

  void dial(Key key);
  void log_obstacle(BrokerId peer);

  transport::Loop& loop_;
  wire::PeerHello hello_;
  std::optional<Credentials> credentials_;
  transport::Task on_removed_;
  std::map<Key, Link> links_;
};

}  // namespace tanist::server
