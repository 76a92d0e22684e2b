#include "deploy/cluster/ports.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include "coordination/base/random.hpp"
#include "coordination/base/text.hpp"

namespace tanist::deploy {
namespace {

// Below the ports that the system gives to outgoing connections.
constexpr int lowest_base = 12'000;
constexpr int bases = 200;

Descriptor new_socket() { return Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

bool at_port(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket, int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

Result<Descriptor> hold_port(int port) {
  Descriptor socket = new_socket();
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (at_port(::bind, socket, port) && ::listen(socket.get(), 1) == 0) return socket;
  if (errno == EADDRINUSE) return fail(Errc::refused, "port {} is in use", port);
  return fail(Errc::io, "cannot use port {}: {}", port, system_message(errno));
}

Descriptor connect_to(int port) {
  Descriptor socket = new_socket();
  const timeval timeout{.tv_sec = 0, .tv_usec = 500'000};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  return at_port(::connect, socket, port) ? std::move(socket) : Descriptor();
}

std::string ask(int port, std::string_view question) {
  const Descriptor socket = connect_to(port);
  if (!socket || ::send(socket.get(), question.data(), question.size(), MSG_NOSIGNAL) < 0)
    return {};
  std::string answer(1024, '\0');
  const ssize_t size = ::recv(socket.get(), answer.data(), answer.size(), MSG_WAITALL);
  answer.resize(size > 0 ? static_cast<std::size_t>(size) : 0);
  return answer;
}

Result<PortRange> reserve_ports() {
  const auto first = static_cast<int>((fresh_random() >> 1U) % bases);
  for (int tried = 0; tried < bases; ++tried) {
    const int base = lowest_base + (first + tried) % bases * ports_per_cluster;
    const int last = base + ports_per_cluster - 1;
    auto marker = hold_port(last);
    int port = base;
    while (marker && port < last && hold_port(port)) ++port;
    if (port == last) return PortRange{base, std::move(*marker)};
  }
  return fail(Errc::io, "there are no {} free ports in a row", ports_per_cluster);
}

}  // namespace tanist::deploy
