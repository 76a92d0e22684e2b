#pragma once

#include <list>
#include <vector>

#include "client/mqtt/core/stream.hpp"
#include "client/mqtt/net/poller.hpp"
#include "coordination/base/descriptor.hpp"

namespace tanist::mqtt::net {

/// The accepted sockets of a gateway. One whose stream has been dropped **lingers** here: it sends
/// what is left, and reads until the peer closes. Closing with bytes unread would reset the
/// connection, and the peer might lose our last packet.
/// Loop thread only. Borrows `loop` and `poller`, and must outlive its streams.
class Sockets {
 public:
  static constexpr Duration longest_linger = 2s;

  Sockets(transport::Loop& loop, Poller& poller);
  ~Sockets();

  /// `socket` must not block.
  std::unique_ptr<Stream> adopt(Descriptor socket, std::string peer);

  /// With those that linger.
  std::size_t size() const { return streams_ + lingering_.size(); }

  /// Closes the one that has lingered longest, and says whether there was any.
  bool close_lingering();

 private:
  class TcpStream;
  class Lingering;

  void expire();

  transport::Loop& loop_;
  Poller& poller_;
  std::vector<char> buffer_;  // For every read, so that an idle connection needs none.
  std::size_t streams_ = 0;
  std::list<Lingering> lingering_;  // Oldest first.
  transport::Timer timer_;
};

}  // namespace tanist::mqtt::net
