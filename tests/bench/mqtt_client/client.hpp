#pragma once

#include <sys/epoll.h>

#include <array>
#include <functional>
#include <span>
#include <stdexcept>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/time.hpp"
#include "tests/bench/mqtt_client/packets.hpp"

namespace tanist::mqtt_client {

struct Settings {
  Connect connect;
  std::string filter;  // If not empty, it subscribes to this,
  int qos = 0;         // at this QoS.
  std::function<void(const Publish&)> on_message;
};

/// An MQTT client on loopback that never blocks, so that one thread can drive many. Its methods
/// throw if the server refuses a message or breaks the protocol.
class Client {
 public:
  virtual ~Client() = default;

  /// Only while it is ready.
  virtual void publish(const Publish& message) = 0;

  /// Handles what has arrived.
  virtual void read() = 0;

  /// Sends what the socket has room for, and says whether that was all.
  virtual bool flush() = 0;

  virtual bool is_open() const = 0;

  /// Whether it has its CONNACK, and its SUBACK if it subscribes.
  virtual bool is_ready() const = 0;

  /// The messages that it has published and whose PUBACK or PUBCOMP has not come.
  virtual std::size_t in_flight() const = 0;
};

/// Says which clients have something to read. A socket leaves it by being closed.
class Poller {
 public:
  void add(int socket, Client& client) {
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &client}};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) != 0)
      throw std::runtime_error("cannot watch a socket: " + system_message(errno));
  }

  /// The result lasts until the next call.
  std::span<Client* const> wait(std::chrono::milliseconds timeout) {
    const int found = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                                   static_cast<int>(timeout.count()));
    const auto count = static_cast<std::size_t>(std::max(found, 0));
    for (std::size_t at = 0; at < count; ++at)
      readable_[at] = static_cast<Client*>(events_[at].data.ptr);
    return {readable_.data(), count};
  }

 private:
  Descriptor epoll_{::epoll_create1(EPOLL_CLOEXEC)};
  std::array<epoll_event, 256> events_{};
  std::array<Client*, 256> readable_{};
};

}  // namespace tanist::mqtt_client
