#pragma once

#include <malloc.h>

#include <cstring>
#include <string>

#include <zmq.hpp>

// What the bare loop's brokers and clients share. The leader has a ROUTER, and every other party a
// DEALER, whose routing id begins with its role. A party sends an empty message, and gets one back.
// From then on a message is either a batch or a count of batches: those that a follower has synced,
// or those that the publisher may take as committed.
namespace tanist::bench::bare {

constexpr char publisher = 'P';
constexpr char follower = 'F';
constexpr char subscriber = 'S';
constexpr std::size_t followers = 2;

/// In Z85. Both are empty without CURVE.
struct Keys {
  std::string public_key;
  std::string secret_key;
};

/// Or the memory of each batch would be faulted in anew. Before any other thread allocates.
inline void keep_spare_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

inline zmq::socket_t open_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::sndhwm, 0);  // The publisher's window bounds what is queued.
  return socket;
}

/// Returns once the leader has answered. One pair of keys for all costs what a pair each would.
inline zmq::socket_t join(zmq::context_t& context, const std::string& endpoint,
                          const std::string& name, const Keys& keys) {
  zmq::socket_t socket = open_socket(context, zmq::socket_type::dealer);
  socket.set(zmq::sockopt::routing_id, name);
  if (!keys.public_key.empty()) {
    socket.set(zmq::sockopt::curve_serverkey, keys.public_key);
    socket.set(zmq::sockopt::curve_publickey, keys.public_key);
    socket.set(zmq::sockopt::curve_secretkey, keys.secret_key);
  }
  socket.connect(endpoint);
  socket.send(zmq::message_t(), zmq::send_flags::none);
  socket.set(zmq::sockopt::rcvtimeo, 30'000);
  if (zmq::message_t answer; !socket.recv(answer))
    throw std::runtime_error("the bare loop's leader does not answer");
  socket.set(zmq::sockopt::rcvtimeo, -1);
  return socket;
}

inline zmq::message_t encode_count(std::uint64_t count) { return {&count, sizeof count}; }

inline std::uint64_t decode_count(const zmq::message_t& message) {
  std::uint64_t count = 0;
  std::memcpy(&count, message.data(), sizeof count);
  return count;
}

}  // namespace tanist::bench::bare
