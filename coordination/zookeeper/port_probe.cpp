#include "coordination/zookeeper/port_probe.hpp"

#include <netdb.h>
#include <sys/socket.h>

namespace tanist::zk {

PortProbe::PortProbe(const Address& numeric) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* parsed = nullptr;
  if (::getaddrinfo(numeric.host.c_str(), std::to_string(numeric.port).c_str(), &hints, &parsed) !=
      0)
    return;
  socket_ = Descriptor(::socket(parsed->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::connect(socket_.get(), parsed->ai_addr, parsed->ai_addrlen) != 0) note(errno);
  ::freeaddrinfo(parsed);
}

PortProbe::Finding PortProbe::finding() {
  if (!socket_) return finding_;
  char byte = 0;
  const ssize_t received = ::recv(socket_.get(), &byte, 1, MSG_PEEK);
  if (received <= 0) note(received == 0 ? ECONNRESET : errno);
  return finding_;
}

void PortProbe::note(int error_number) {
  if (error_number == EINPROGRESS || error_number == EAGAIN) return;
  if (error_number == ECONNREFUSED) finding_ = Finding::refused;
  if (error_number == ECONNRESET || error_number == EPIPE) finding_ = Finding::closed;
  socket_ = Descriptor();
}

}  // namespace tanist::zk
