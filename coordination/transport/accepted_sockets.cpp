#include "coordination/transport/accepted_sockets.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace tanist::transport {

Result<> AcceptedSockets::open(std::uint16_t listening_port) {
  port_ = listening_port;
  placeholder_ = placeholder_descriptor();
  copy_ = placeholder_descriptor();
  if (!placeholder_ || !copy_) return Error{Errc::io, describe_system_error(errno)};
  return {};
}

std::optional<AcceptedSockets::Remote> AcceptedSockets::remote_of(int descriptor) const {
  sockaddr_in6 address{};  // Both families have the port in the same place.
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::getsockname(descriptor, generic, &size) != 0 ||
      (address.sin6_family != AF_INET && address.sin6_family != AF_INET6) ||
      ntohs(address.sin6_port) != port_ || ::getpeername(descriptor, generic, &size) != 0) {
    return std::nullopt;
  }
  return Remote(reinterpret_cast<const char*>(&address), size);
}

void AcceptedSockets::on_accepted(int descriptor, Instant now) {
  on_disconnected(descriptor);
  const std::optional<Remote> remote = remote_of(descriptor);
  if (!remote) return;  // It has gone already.
  Entry& entry = entries_[descriptor] = {*remote};
  if (!holds_.contains(descriptor)) entry.idle = idle_.insert(idle_.end(), {descriptor, now});
}

void AcceptedSockets::on_disconnected(int descriptor) {
  const auto entry = entries_.extract(descriptor);
  if (entry && entry.mapped().idle) idle_.erase(*entry.mapped().idle);
}

void AcceptedSockets::hold(int descriptor) {
  ++holds_[descriptor];
  const auto entry = entries_.find(descriptor);
  if (entry == entries_.end()) return;
  if (const auto idle = std::exchange(entry->second.idle, std::nullopt)) idle_.erase(*idle);
}

void AcceptedSockets::release(int descriptor, Instant now) {
  if (--holds_.at(descriptor) > 0) return;
  holds_.erase(descriptor);
  if (const auto entry = entries_.find(descriptor); entry != entries_.end())
    entry->second.idle = idle_.insert(idle_.end(), {descriptor, now});
}

std::size_t AcceptedSockets::shut_down_beyond(std::size_t limit) {
  std::size_t count = 0;
  for (; entries_.size() > limit && !idle_.empty(); ++count) shut_down_oldest();
  return count;
}

std::size_t AcceptedSockets::shut_down_idle_since(Instant since) {
  std::size_t count = 0;
  for (; !idle_.empty() && idle_.front().since <= since; ++count) shut_down_oldest();
  return count;
}

void AcceptedSockets::shut_down_oldest() {
  const int descriptor = idle_.front().descriptor;
  // ZeroMQ's thread may close it at any moment, and a peer's or ZooKeeper's socket take its number.
  // A copy stays the socket that we have checked.
  if (::dup3(descriptor, copy_.get(), O_CLOEXEC) >= 0) {
    if (remote_of(copy_.get()) == entries_.at(descriptor).remote)
      ::shutdown(copy_.get(), SHUT_RDWR);
    ::dup3(placeholder_.get(), copy_.get(), O_CLOEXEC);
  }
  on_disconnected(descriptor);
}

}  // namespace tanist::transport
