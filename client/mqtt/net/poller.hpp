#pragma once

#include <cstdint>
#include <memory>

#include "coordination/transport/loop.hpp"

namespace tanist::mqtt::net {

/// A level-triggered epoll, which is one descriptor to the loop. Asio's own sockets would cost a
/// second system call for each message, a buffer for each connection, and a turn of the loop for
/// each read. Here one turn serves many sockets, so what they cause can be gathered.
/// Loop thread only. Borrows `loop`.
class Poller {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;

    /// `events` are epoll's. They may be out of date, so nothing that follows may block.
    virtual void on_ready(std::uint32_t events) = 0;
  };

  /// Throws `std::system_error` without a descriptor.
  explicit Poller(transport::Loop& loop);
  ~Poller();

  /// Replaces what `fd` is watched for. No events is the end of the watch, which must come before
  /// `fd` is closed. False if the kernel has no room for another watch.
  bool watch(int fd, Watcher& watcher, std::uint32_t events);

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace tanist::mqtt::net
