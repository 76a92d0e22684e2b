#include "client/cli/bridge/replies.hpp"

#include <sys/eventfd.h>

namespace tanist::cli::bridge {
namespace {

constexpr std::size_t max_owed_replies = 4096;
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

Replies::Replies(Reporter& reporter)
    : reporter_(reporter), due_event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!due_event_) throw std::system_error(errno, std::generic_category(), "eventfd");
}

bool Replies::is_full() const { return owed_.size() >= max_owed_replies; }

std::function<void(std::string)> Replies::owe(Link& link, int source, Frames envelope) {
  Owed& owed = owed_.emplace_back(link, std::move(envelope));
  if (!owed.frames.front().starts_with('\0')) {  // ZeroMQ's own routing ids do.
    owed.sender = owed.frames.front();
    owed.connection = link.connection_at(source);
    cancel_those_before(owed);
  }
  return [&owed, event = descriptor()](std::string reply) {
    owed.frames.push_back(std::move(reply));
    owed.is_due = true;
    ::eventfd_write(event, 1);
  };
}

// A sender that has connected again would take an old reply for the answer to its new request.
void Replies::cancel_those_before(const Owed& latest) {
  for (Owed& owed : owed_) {
    if (owed.connection != latest.connection && &owed.link == &latest.link &&
        owed.sender == latest.sender)
      owed.is_cancelled = true;
  }
}

void Replies::send_those_due() {
  eventfd_t ignored = 0;
  ::eventfd_read(descriptor(), &ignored);
  for (; !owed_.empty() && owed_.front().is_due; owed_.pop_front()) {
    const Owed& owed = owed_.front();
    if (owed.is_cancelled || !owed.link.send(owed.frames))
      reporter_.trouble("a reply was dropped: its sender has gone, or reads no replies");
  }
}

}  // namespace tanist::cli::bridge
