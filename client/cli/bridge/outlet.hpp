#pragma once

#include "client/cli/bridge/link.hpp"

namespace tanist::cli::bridge {

/// A way to pass messages on to ZeroMQ programs, one at a time.
class Outlet {
 public:
  virtual ~Outlet() = default;

  /// Looks after the sockets, and says whether to take the next message. If not, it has waited.
  virtual bool wants_message() = 0;

  /// Returns whether the message is done with. Only `is_called_off` prevents that.
  virtual bool deliver(Frames frames) = 0;
};

/// What an outlet borrows.
struct OutletParts {
  const OutSettings& settings;
  const StopSignal& stop;
  Links& links;
  Reporter& reporter;
  const std::atomic<bool>& has_lost_seat;  // Another durable subscriber has taken over.

  bool is_called_off() const { return stop.is_raised() || has_lost_seat; }
};

/// To SUB receivers. With `keeps_for_receivers`, messages stay in the log while there is none,
/// or one is full and no patience is given.
std::unique_ptr<Outlet> make_broadcaster(OutletParts parts, bool keeps_for_receivers);

/// To a REP hub, again and again until it replies.
std::unique_ptr<Outlet> make_courier(OutletParts parts);

}  // namespace tanist::cli::bridge
