#pragma once

#include <string>

#include "coordination/base/address.hpp"
#include "coordination/base/bytes.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::transport {

/// A ZeroMQ ROUTER or DEALER, driven by a loop. Loop thread only. A handler may destroy the socket.
class Socket {
 public:
  struct Handlers {
    /// `route` names the connection on a ROUTER, and is empty on a DEALER.
    std::function<void(const std::string& route, Bytes packet)> on_packet;
    /// Some connection has ended. On a DEALER that is final, and comes after its last packet.
    Task on_disconnect;
  };

  static Result<Socket> listen(Loop& loop, const Address& address, Handlers handlers);

  /// Connects once and never again, so that a DEALER is one stream, as a TCP connection is.
  /// Packets sent before it has connected wait for that.
  static Result<Socket> connect(Loop& loop, const Address& address, Handlers handlers);

  Socket(Socket&&) = default;
  ~Socket();

  /// Never blocks or copies: ZeroMQ holds `packet` until it is written. False if the connection
  /// is gone.
  bool send(const std::string& route, Bytes packet);

 private:
  class Impl;
  explicit Socket(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace tanist::transport
