#include "client/bridge/pending_replies.hpp"

#include <sys/eventfd.h>

namespace tanist::bridge {
namespace {

constexpr std::size_t max_pending_replies = 4096;
constexpr std::size_t max_routing_id_bytes = 255;

}  // namespace

std::optional<Frames> take_envelope(Frames& request) {
  for (std::size_t at = 0; at < std::min(request.size(), max_envelope_frames); ++at) {
    if (request[at].size() > max_routing_id_bytes) break;
    if (!request[at].empty()) continue;
    const auto body = request.begin() + static_cast<std::ptrdiff_t>(at) + 1;
    Frames envelope(request.begin(), body);
    request.erase(request.begin(), body);
    return envelope;
  }
  return std::nullopt;
}

PendingReplies::PendingReplies(WarningLog& warnings)
    : warnings_(warnings), ready_event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!ready_event_) throw std::system_error(errno, std::generic_category(), "eventfd");
}

bool PendingReplies::is_full() const { return pending_.size() >= max_pending_replies; }

std::function<void(std::string)> PendingReplies::add(Socket& socket, int source, Frames envelope) {
  Pending& pending = pending_.emplace_back(socket, std::move(envelope));
  if (!pending.frames.front().starts_with('\0')) {  // ZeroMQ's own routing ids do.
    pending.sender = pending.frames.front();
    pending.connection = socket.connection_at(source);
    cancel_older(pending);
  }
  return [&pending, event = descriptor()](std::string reply) {
    pending.frames.push_back(std::move(reply));
    pending.is_ready = true;
    ::eventfd_write(event, 1);
  };
}

// A sender that has connected again would take an old reply for the answer to its new request.
void PendingReplies::cancel_older(const Pending& latest) {
  for (Pending& pending : pending_) {
    if (pending.connection != latest.connection && &pending.socket == &latest.socket &&
        pending.sender == latest.sender)
      pending.is_cancelled = true;
  }
}

void PendingReplies::send_ready() {
  eventfd_t ignored = 0;
  ::eventfd_read(descriptor(), &ignored);
  for (; !pending_.empty() && pending_.front().is_ready; pending_.pop_front()) {
    const Pending& pending = pending_.front();
    if (pending.is_cancelled || !pending.socket.send(pending.frames))
      warnings_.warn("a reply was dropped: its sender has gone, or reads no replies");
  }
}

}  // namespace tanist::bridge
