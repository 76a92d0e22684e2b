#pragma once

#include <sys/socket.h>

#include <vector>

namespace tanist::zk {

/// Keeps the C client's pipe and socket from the programs that this process runs. The library makes
/// them without close-on-exec and does not tell their numbers, so they are found by what they are.
class CloseOnExec {
 public:
  /// Just before the library makes its pipe. It notes the numbers that this may get.
  CloseOnExec();

  void mark_pipe() const;

  /// Any thread, once the library has connected to `server`.
  void mark_socket(const sockaddr_storage& server, socklen_t size) const;

 private:
  int lowest_free_;  // Which the system gives out first.
  std::vector<int> candidates_;
};

}  // namespace tanist::zk
