#include "coordination/zookeeper/close_on_exec.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "coordination/base/descriptor.hpp"

namespace tanist::zk {
namespace {

/// The pipe takes two, and other threads may take some first.
constexpr int noted_numbers = 64;

/// How far above the pipe a later socket is looked for, at the least.
constexpr int search_distance = 4096;

bool is_inherited(int descriptor) { return ::fcntl(descriptor, F_GETFD) == 0; }

bool is_connected_to(int descriptor, const sockaddr_storage& server, socklen_t size) {
  sockaddr_storage remote{};
  socklen_t remote_size = sizeof remote;
  return ::getpeername(descriptor, reinterpret_cast<sockaddr*>(&remote), &remote_size) == 0 &&
         remote_size == size && std::memcmp(&remote, &server, size) == 0;
}

}  // namespace

CloseOnExec::CloseOnExec() : lowest_free_(std::max(placeholder_descriptor().get(), 0)) {
  // Not only the free ones: another thread may close one of ours before the pipe is made.
  for (int number = 0, free = 0; free < noted_numbers; ++number) {
    const int flags = ::fcntl(number, F_GETFD);
    if (flags != 0) candidates_.push_back(number);
    if (flags < 0) ++free;
  }
}

void CloseOnExec::mark_pipe() const {
  for (const int number : candidates_) {
    if (is_inherited(number) && ::fcntl(number, F_GETPIPE_SZ) > 0 &&
        (::fcntl(number, F_GETFL) & O_NONBLOCK) != 0) {
      ::fcntl(number, F_SETFD, FD_CLOEXEC);
    }
  }
}

void CloseOnExec::mark_socket(const sockaddr_storage& server, socklen_t size) const {
  // Outwards from the pipe, since the socket is nearly always next to that. The first match may be
  // another session's, so the search goes on a little.
  const int pipe = lowest_free_;
  int last_distance = std::max(pipe, search_distance);
  for (int distance = 0; distance <= last_distance; ++distance) {
    for (const int number : {pipe + distance, pipe - distance}) {
      if (!is_inherited(number) || !is_connected_to(number, server, size)) continue;
      ::fcntl(number, F_SETFD, FD_CLOEXEC);
      last_distance = distance + noted_numbers;
    }
  }
}

}  // namespace tanist::zk
