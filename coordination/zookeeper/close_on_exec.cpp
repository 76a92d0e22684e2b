#include "coordination/zookeeper/close_on_exec.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "coordination/base/descriptor.hpp"

namespace tanist::zk {
namespace {

/// The pipe takes two, and other threads may take some first.
constexpr std::size_t noted_numbers = 64;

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

CloseOnExec::CloseOnExec() {
  for (int number = std::max(placeholder_descriptor().get(), 0);
       free_numbers_.size() < noted_numbers; ++number) {
    if (::fcntl(number, F_GETFD) < 0) free_numbers_.push_back(number);
  }
}

void CloseOnExec::mark_pipe() const {
  for (const int number : free_numbers_) {
    if (is_inherited(number) && ::fcntl(number, F_GETPIPE_SZ) > 0 &&
        (::fcntl(number, F_GETFL) & O_NONBLOCK) != 0) {
      ::fcntl(number, F_SETFD, FD_CLOEXEC);
    }
  }
}

void CloseOnExec::mark_socket(const sockaddr_storage& server, socklen_t size) const {
  // Outwards from the pipe, since the socket is nearly always next to that. The first match may be
  // another session's, so the search goes on a little.
  const int pipe = free_numbers_.front();
  int last_distance = std::max(pipe, search_distance);
  for (int distance = 0; distance <= last_distance; ++distance) {
    for (const int number : {pipe + distance, pipe - distance}) {
      if (!is_inherited(number) || !is_connected_to(number, server, size)) continue;
      ::fcntl(number, F_SETFD, FD_CLOEXEC);
      last_distance = distance + static_cast<int>(noted_numbers);
    }
  }
}

}  // namespace tanist::zk
