#pragma once

#include <span>

#include "coordination/transport/channel.hpp"

namespace tanist::transport {

/// One outgoing connection: frames arrive whole and in order until it closes, and then no more.
/// Loop thread only. Handlers are never called from inside a method, and may destroy the dialer.
class Dialer {
 public:
  struct Handlers {
    std::function<void(std::span<const wire::Frame>)> on_frames;  // All that one packet completes.
    std::function<void(const std::string& reason)> on_closed;
    std::function<void(HandshakeFailure)>
        on_handshake_failed{};  // If set, it is called in place of `on_closed`.
  };

  /// `timeout` is for the first packet, which a listener that is busy with handshakes sends late.
  /// A handshake has failed only once it has failed with each cluster key that `credentials` trust.
  Dialer(Loop& loop, const std::string& endpoint, Handlers handlers,
         const std::optional<Credentials>& credentials = {}, Duration timeout = longest_silence);
  ~Dialer();

  /// Gives the connection to another owner. Not from inside a handler.
  void set_handlers(Handlers handlers);

  /// For a connection that the listener keeps quiet.
  void set_quiet(bool is_quiet);

  /// Whether the other side has sent anything.
  bool is_heard() const;

  /// Frames leave at `flush`, or once the connection is made.
  void send(const wire::Frame& frame);
  void flush();

  /// What keeps this connection from being made, if that is known and is not simply that the broker
  /// is down: `Errc::io` for its name or our own resources, `Errc::refused` for a reason that it
  /// gave.
  const std::optional<Error>& obstacle() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace tanist::transport
