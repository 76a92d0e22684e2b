#pragma once

#include <optional>
#include <string>

#include "coordination/base/address.hpp"
#include "coordination/base/bytes.hpp"
#include "coordination/base/keys.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::transport {

/// Makes a listener encrypt, and let in only some keys. A loop can have one.
struct ServerAuth {
  SecretKey key;
  std::function<bool(const PublicKey& key, const std::string& host)> admits;
};

/// Why a connection that was made came to nothing.
enum class HandshakeFailure {
  handshake,    // The other side has another cluster's key or none, or it ended just then.
  unknown_key,  // It does not admit ours.
};

/// A ZeroMQ ROUTER or DEALER, driven by a loop. Loop thread only. A handler may destroy the socket.
class Socket {
 public:
  struct Handlers {
    /// `route` names the connection on a ROUTER, and is empty on a DEALER.
    std::function<void(const std::string& route, Bytes packet)> on_packet;
    /// Some connection has ended. On a DEALER that is final, and comes after its last packet.
    Task on_disconnect;
    /// On a ROUTER: ZeroMQ has accepted a TCP socket, or is closing one. The news may be late.
    std::function<void(int descriptor, bool is_open)> on_socket = [](int, bool) {};
  };

  /// What a DEALER holds open, with its monitor.
  static constexpr std::size_t descriptors_per_dealer = 4;

  /// Here and in `connect` the address is numeric, since ZeroMQ would look a name up on the thread
  /// that carries every connection's packets.
  static Result<Socket> listen(Loop& loop, const Address& address, Handlers handlers,
                               std::optional<ServerAuth> auth = {});

  /// Connects once and never again, so that a DEALER is one stream, as a TCP connection is.
  /// Packets sent before it has connected wait for that.
  static Result<Socket> connect(Loop& loop, const Address& address, Handlers handlers,
                                const std::optional<Credentials>& credentials = {});

  Socket(Socket&&) = default;
  ~Socket();

  /// Never blocks or copies: ZeroMQ holds `packet` until it is written. False if the connection
  /// is gone.
  bool send(const std::string& route, Bytes packet);

  /// With keys, who sent the last packet.
  const std::optional<PublicKey>& sender() const;

  /// On a ROUTER, the descriptor that the last packet came by. It may since have been used again.
  int source() const;

  /// Of a DEALER, after `on_disconnect`.
  std::optional<HandshakeFailure> handshake_failure() const;

 private:
  class Impl;
  explicit Socket(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace tanist::transport
