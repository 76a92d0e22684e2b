#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <zmq.hpp>

#include "coordination/transport/loop.hpp"

// Asio and cppzmq are slow to compile, so only loop.cpp and socket.cpp see them.
namespace tanist::transport {

struct Loop::Impl {
  /// Every handler that Asio calls goes through this.
  void take_turn(const auto& task) {
    const std::lock_guard lock(turn);
    run_with_deferred(std::ref(task));
  }

  void run_with_deferred(const Task& task);
  void post(Task task);
  void run_at_each(boost::asio::signal_set& signals, Task task);
  void tell_host_watches();

  // First, so that they are destroyed after any socket or watch that a task holds.
  std::optional<zmq::context_t> zmq;
  std::map<std::uint64_t, Task> host_watches;
  std::uint64_t host_watches_made = 0;

  std::mutex turn;                        // Held by the thread that runs a task.
  pid_t running_in = 0;                   // The process, during `run`.
  std::vector<Task>* deferred = nullptr;  // During a task.

  boost::asio::io_context io{1};
  std::optional<boost::asio::signal_set> stop_signals;
  std::optional<boost::asio::signal_set> reload_signals;
  Resolver resolver{Families::ipv4_first, [this] { post([this] { tell_host_watches(); }); }};
};

}  // namespace tanist::transport
