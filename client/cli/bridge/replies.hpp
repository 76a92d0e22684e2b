#pragma once

#include "client/cli/bridge/link.hpp"
#include "coordination/base/descriptor.hpp"

namespace tanist::cli::bridge {

/// Takes the frames that route a reply off the front. Gives nothing if it is no request.
std::optional<Frames> take_envelope(Frames& request);

/// The replies that are owed. They leave in the order of their requests, as a REP socket's do.
/// For the links' thread, but for the function that `owe` returns.
class Replies {
 public:
  explicit Replies(Reporter& reporter);

  /// While it is, further requests wait in ZeroMQ's queues.
  bool is_full() const;

  /// Returns a function for any thread to call with the reply, before this is destroyed.
  /// `source` is the request's descriptor.
  std::function<void(std::string)> owe(Link& link, int source, Frames envelope);

  /// Readable when `send_those_due` may have work.
  int descriptor() const { return due_event_.get(); }
  void send_those_due();

 private:
  struct Owed {
    Owed(Link& from, Frames envelope) : link(from), frames(std::move(envelope)) {}

    Link& link;
    std::string sender;  // Its routing id, if it chose one: only then can it come back.
    std::uint64_t connection = 0;
    bool is_cancelled = false;
    Frames frames;
    std::atomic<bool> is_due = false;  // Hands `frames` back to the links' thread.
  };

  void cancel_those_before(const Owed& latest);

  Reporter& reporter_;
  Descriptor due_event_;
  std::deque<Owed> owed_;
};

}  // namespace tanist::cli::bridge
