#pragma once

#include <functional>
#include <memory>

#include "coordination/base/resolver.hpp"
#include "coordination/base/time.hpp"

namespace tanist::transport {

using Task = std::function<void()>;

/// An Asio event loop and the ZeroMQ context of its sockets. Only `post`, `try_run` and `stop` may
/// be called from other threads. It must outlive every timer and socket made from it.
///
/// Its tasks run one at a time, and "the loop thread" is whichever thread runs the current one.
class Loop {
 public:
  /// What a loop holds open.
  static constexpr std::size_t descriptors = 8;

  /// Throws `std::runtime_error` if the process has too few descriptors left.
  Loop();

  /// Without sockets. It holds no descriptor until it has a timer, and then three.
  struct NoSockets {};
  explicit Loop(NoSockets);
  ~Loop();

  /// Returns after `stop`, and can then be run again.
  void run();
  void stop();
  void post(Task task);

  /// Runs `task` as soon as the current task has ended, which saves the look for events that comes
  /// before a posted one. So tasks that defer each other without end would starve the loop.
  void defer(Task task);

  /// Runs `task` on the caller's thread if the loop is waiting for events, which saves waking it.
  /// Says whether it did. It may overtake posted tasks. Not from a task of this loop.
  bool try_run(const Task& task);

  /// Gives its descriptors and threads back early, once it has stopped and has no timer or socket.
  /// From then on only `post` may be called, and does nothing.
  void close();

  /// Runs `task` on the loop at every SIGINT and SIGTERM.
  void on_stop_signal(Task task);

  /// And at every SIGHUP.
  void on_reload_signal(Task task);

  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

/// Runs one task later. Setting it again, or destroying it, cancels the earlier task for certain.
class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();

  void after(Duration delay, Task task);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Has a host name looked up anew, away from the loop. `on_answer` runs on the loop whenever what
/// is known may have changed, until the watch is destroyed, which it may do itself.
class HostWatch {
 public:
  HostWatch(Loop& loop, std::string host, Task on_answer);
  HostWatch(const HostWatch&) = delete;
  HostWatch& operator=(const HostWatch&) = delete;
  ~HostWatch();

  /// At first, that is what earlier look-ups on this loop have found.
  Resolution known() const;

 private:
  Loop& loop_;
  std::string host_;
  std::uint64_t id_;
};

}  // namespace tanist::transport
