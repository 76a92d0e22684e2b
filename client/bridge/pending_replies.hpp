#pragma once

#include "client/bridge/socket.hpp"
#include "coordination/base/descriptor.hpp"

namespace tanist::bridge {

/// Takes the frames that route a reply off the front. Gives nothing if there is no envelope.
std::optional<Frames> take_envelope(Frames& request);

/// The replies that senders are waiting for. They leave in the order of their requests, as a REP
/// socket's do. Only the sockets' thread may call it; any thread may call the function that `add`
/// returns.
class PendingReplies {
 public:
  explicit PendingReplies(WarningLog& warnings);

  /// While this is true, further requests wait in ZeroMQ's queues.
  bool is_full() const;

  /// Returns a function for any thread to call with the reply, before this is destroyed.
  /// `source` is the request's descriptor.
  std::function<void(std::string)> add(Socket& socket, int source, Frames envelope);

  /// Readable when `send_ready` may have work.
  int descriptor() const { return ready_event_.get(); }
  void send_ready();

 private:
  struct Pending {
    Pending(Socket& from, Frames envelope) : socket(from), frames(std::move(envelope)) {}

    Socket& socket;
    std::string sender;  // Its routing id, if it chose one: only then can it come back.
    std::uint64_t connection = 0;
    bool is_cancelled = false;
    Frames frames;
    std::atomic<bool> is_ready = false;  // Hands `frames` back to the sockets' thread.
  };

  void cancel_older(const Pending& latest);

  WarningLog& warnings_;
  Descriptor ready_event_;
  std::deque<Pending> pending_;
};

}  // namespace tanist::bridge
