#pragma once

#include <unistd.h>

#include <zmq.hpp>

#include "client/bridge/endpoint.hpp"
#include "client/bridge/warning_log.hpp"

namespace tanist::bridge {

/// Binds an ipc endpoint again when its file has been removed, as no new peer could find it.
/// Those that are connected stay so.
class IpcWatch {
 public:
  /// Says whether it has used the socket.
  bool maintain(zmq::socket_t& socket, const Endpoint& endpoint, WarningLog& warnings) {
    constexpr std::string_view scheme = "ipc://";
    const std::string& address = endpoint.address;
    if (endpoint.side != Side::bind || !address.starts_with(scheme) || steady_now() < next_check_)
      return false;
    next_check_ = steady_now() + 1s;
    const char* path = address.c_str() + scheme.size();
    const bool has_no_file = path[0] == '@';  // An abstract socket.
    if (has_no_file || ::access(path, F_OK) == 0 || errno != ENOENT) return false;
    try {
      socket.bind(address);
      warnings.warn(fmt::format("the file of {} was removed, and is made anew", address));
    } catch (const zmq::error_t& error) {
      warnings.warn(fmt::format("the file of {} was removed, so no new peer can connect: {}",
                                address, error.what()));
    }
    return true;
  }

 private:
  Instant next_check_{};
};

}  // namespace tanist::bridge
