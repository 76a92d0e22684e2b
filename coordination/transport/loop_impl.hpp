#pragma once

#include <map>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <zmq.hpp>

#include "coordination/transport/loop.hpp"

// Asio and cppzmq are slow to compile, so only loop.cpp and socket.cpp see them.
namespace tanist::transport {

struct Loop::Impl {
  void tell_host_watches();

  // First, so that they are destroyed after any socket or watch that a task holds.
  std::optional<zmq::context_t> zmq;
  std::map<std::uint64_t, Task> host_watches;
  std::uint64_t host_watches_made = 0;

  boost::asio::io_context io{1};
  std::optional<boost::asio::signal_set> stop_signals;
  std::optional<boost::asio::signal_set> reload_signals;
  Resolver resolver{Families::ipv4,
                    [this] { boost::asio::post(io, [this] { tell_host_watches(); }); }};
};

}  // namespace tanist::transport
