#pragma once

#include "client/bridge/socket.hpp"

namespace tanist::bridge {

/// A way to pass messages on to ZeroMQ programs, one at a time.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Polls the sockets, and says whether to take the next message. It waits a little before a no.
  virtual bool wants_message() = 0;

  /// Returns true once the message may be acknowledged, or false if `is_cancelled` came first.
  virtual bool deliver(Frames frames) = 0;
};

/// What a sink borrows.
struct SinkContext {
  const OutSettings& settings;
  const StopSignal& stop;
  SocketSet& sockets;
  WarningLog& warnings;
  const std::atomic<bool>& has_lost_ownership;  // Another durable subscriber has taken over.

  bool is_cancelled() const { return stop.is_raised() || has_lost_ownership; }
};

/// Sends to SUB receivers. If the subscription is durable or starts in the past, messages stay in
/// the log while there is no receiver, or while one has a full queue and `--patience` is not given.
std::unique_ptr<Sink> make_pub_sink(SinkContext context);

/// Sends each message to a REP hub, again and again until the hub replies.
std::unique_ptr<Sink> make_req_sink(SinkContext context);

}  // namespace tanist::bridge
