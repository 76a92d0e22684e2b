#include "broker/server/accept_filter.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <thread>

#include "coordination/base/time.hpp"

namespace tanist::server {
namespace {

/// ZeroMQ tries again at once, having served its other connections.
constexpr Duration pause_without_descriptors = 1ms;

std::atomic<std::size_t> first_refused_descriptor = SIZE_MAX;
std::atomic<std::uint64_t> refused_count = 0;

}  // namespace

void refuse_connections_from(std::size_t descriptor) { first_refused_descriptor = descriptor; }
std::uint64_t refused_connections() { return refused_count; }

}  // namespace tanist::server

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int accept4(int listening, sockaddr* remote, socklen_t* size, int flags) {
  using namespace tanist::server;
  const auto accepted = static_cast<int>(::syscall(SYS_accept4, listening, remote, size, flags));
  if (accepted < 0) {
    const int cause = errno;
    if (cause == EMFILE || cause == ENFILE) std::this_thread::sleep_for(pause_without_descriptors);
    errno = cause;
    return -1;
  }
  if (static_cast<std::size_t>(accepted) < first_refused_descriptor) return accepted;
  ::close(accepted);
  ++refused_count;
  errno = ECONNABORTED;
  return -1;
}
