#include "client/bridge/endpoint.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "coordination/base/address.hpp"
#include "coordination/base/descriptor.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::bridge {
namespace {

constexpr std::string_view ipc_scheme = "ipc://";
constexpr std::string_view tcp_scheme = "tcp://";
constexpr std::size_t max_path_bytes = sizeof(sockaddr_un::sun_path) - 1;

Result<Endpoint> read_ipc(Side side, std::string_view text) {
  const std::string_view path = text.substr(ipc_scheme.size());
  if (path.empty() || path.starts_with('*') || path.size() > max_path_bytes)
    return fail(Errc::invalid, "{} needs a path of 1 to {} bytes", quote(text), max_path_bytes);
  return Endpoint{side, std::string(text)};
}

bool is_listening(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, max_path_bytes);
  const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

}  // namespace

Result<Endpoint> read_endpoint(Side side, std::string_view text) {
  if (text.starts_with(ipc_scheme)) return read_ipc(side, text);
  std::string place(text.substr(text.starts_with(tcp_scheme) ? tcp_scheme.size() : 0));
  if (parse_count(text)) place.insert(0, "127.0.0.1:");
  if (place.starts_with("*:")) {
    if (side == Side::connect) return fail(Errc::invalid, "{} can only be bound", quote(text));
    place.replace(0, 1, "0.0.0.0");
  }
  Result<Address> address = parse_address(place);
  if (!address) {
    return fail(Errc::invalid,
                "{} is not PORT, tcp://HOST:PORT or ipc://PATH, with a port from 1 to 65535",
                quote(text));
  }
  if (address->host == "localhost") address->host = "127.0.0.1";  // ZeroMQ binds no host names.
  return Endpoint{side, address->endpoint()};
}

Result<> check_path_is_free(const Endpoint& endpoint) {
  if (endpoint.side != Side::bind || !endpoint.address.starts_with(ipc_scheme)) return {};
  const std::string path = endpoint.address.substr(ipc_scheme.size());
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  if (S_ISSOCK(status.st_mode) && !is_listening(path)) return {};
  return fail(Errc::refused, "cannot bind {}: {}", endpoint.address,
              S_ISSOCK(status.st_mode) ? system_message(EADDRINUSE) : "another file is there");
}

}  // namespace tanist::bridge
