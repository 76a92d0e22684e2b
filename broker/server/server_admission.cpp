// Which connections a `Server` takes as clients and as peers.
#include "broker/server/server.hpp"

namespace tanist::server {
namespace {

/// The members, and a few that wait to be added. Each takes descriptors.
constexpr std::size_t max_peers = wire::max_members + 3;

}  // namespace

Result<> Server::admit_client(ConnectionId connection, wire::Request greeting) {
  const std::optional<PublicKey>& key = deps_.listener.key_of(connection);
  const node::SharedRights rights = deps_.keyring.rights_of(key);
  if (!rights) return fail(Errc::refused, "its key is not in the permissions");
  // A question for the status is answered at once, so it takes no client's place.
  if (!std::holds_alternative<wire::StatusHello>(greeting))
    TRY(deps_.listener.admit_client(connection, std::holds_alternative<wire::WarmHello>(greeting)));
  if (auto* hello = std::get_if<wire::Hello>(&greeting))
    hello->session = deps_.keyring.session_of(key, hello->session);
  node().on_request(connection, greeting, rights);
  return {};
}

void Server::on_permissions() {
  for (const ConnectionId connection : deps_.listener.connections())
    node().on_rights(connection, deps_.keyring.rights_of(deps_.listener.key_of(connection)));
}

Result<> Server::check_peer(ConnectionId connection, const wire::PeerHello& hello) const {
  if (!deps_.keyring.is_broker(deps_.listener.key_of(connection)))
    return fail(Errc::refused, "a client's key cannot act as a broker");
  const wire::Offer& offer = deps_.listener.offer_of(connection);
  const BrokerId self = deps_.settings.id();
  // One that is no member may wait to be added, or have been added while this one was away.
  const bool may_be_member = node_.members().is_member(hello.from) ||
                             (offer.level > Level::one && hello.from != BrokerId{} &&
                              hello.from <= wire::highest_broker_id);
  if (hello.cluster != deps_.identity.cluster || hello.to != self || hello.from == self ||
      !may_be_member)
    return fail(Errc::refused, "a broker that is not one of this cluster's other members");
  if (offer.level < deps_.identity.level) {
    return fail(Errc::refused,
                "broker {} runs Tanist {}, which is too old for this cluster's level {}",
                hello.from, offer.version, deps_.identity.level);
  }
  if (!node_.members().is_member(hello.from) && !peers_.knows(hello.from) &&
      peers_.count() >= max_peers)
    return fail(Errc::refused, "too many brokers are waiting to be added");
  TRY(parse_endpoint(hello.endpoint));
  if (!hello.http.empty()) TRY(parse_address(hello.http));
  return {};
}

bool Server::is_removed(BrokerId broker) const {
  const std::optional<wire::Configuration>& committed = node_.state().configuration();
  return committed && committed->is_removed(broker);
}

void Server::dismiss_peer(ConnectionId connection) {
  deps_.listener.send(connection, wire::encode(wire::Reply(wire::Removed{})));
  deps_.listener.hang_up(connection, "");
  peer_connections_.erase(connection);
}

Result<> Server::admit_peer(ConnectionId connection, const wire::PeerHello& hello) {
  TRY(check_peer(connection, hello));
  node().on_closed(connection);  // In case it had begun as a client's.
  if (is_removed(hello.from)) {
    dismiss_peer(connection);
    return {};
  }

  // An earlier connection on the lane is dead, even if TCP has yet to notice. A `VoteFloor` relies
  // on this: no ack from before a peer's restart may follow one from after it (Leader
  // Completeness).
  std::erase_if(peer_connections_, [&](const auto& earlier) {
    const bool replaced = earlier.second.from == hello.from && earlier.second.lane == hello.lane;
    if (replaced) deps_.listener.hang_up(earlier.first, "");
    return replaced;
  });
  deps_.listener.admit_peer(connection);
  peer_connections_.emplace(connection, hello);
  deps_.monitor.on_http(hello.from, hello.http);
  if (hello.lane == wire::Lane::control) {
    node().on_peer_connected(hello.from, deps_.listener.offer_of(connection));
    monitoring::log(monitoring::Subject::peer, spdlog::level::info,
                    fmt::format("broker {} has connected, from {}", hello.from, hello.endpoint),
                    {{"peer", raw(hello.from)}});
  }
  on_endpoint(hello.from, hello.endpoint);
  return {};
}

}  // namespace tanist::server
