#pragma once

#include <condition_variable>

#include <tanist/client.hpp>

#include "client/src/core/core.hpp"
#include "client/src/dispatcher.hpp"
#include "coordination/transport/dialer.hpp"
#include "coordination/zookeeper/leader_watch.hpp"

namespace tanist::client {

using Lock = std::unique_lock<std::mutex>;

Exception to_exception(const Error& error);
Error closed_error();

/// Throws if `result` has failed.
template <class T>
T value_of(Result<T> result) {
  if (!result) throw to_exception(result.error());
  return std::move(*result);
}

/// The state behind a public handle. Throws if the handle has been moved from.
template <class State>
State& state_of(const std::shared_ptr<State>& state) {
  if (!state) throw Exception(Exception::Kind::invalid, "the handle has been moved from");
  return *state;
}

/// Shortens "for ever" to something that clocks can add.
Duration bounded(std::chrono::milliseconds duration);

/// The application's side of a publisher, subscription or query. The runtime's mutex guards it.
class Handle {
 public:
  virtual ~Handle() = default;

  /// Loop thread, with the lock held.
  virtual void on(Event::What event) = 0;

  /// Closing has steps, so that a client can close all its handles side by side.
  virtual void begin_close() = 0;
  virtual void await_receipts(Lock&) {}
  virtual void await_release(Lock&, Instant /*deadline*/) {}
};

/// The client's shell. One mutex guards the core and every handle. Application threads call the
/// core under it; the loop thread feeds it events and carries out its effects.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  Runtime(zk::Location zookeeper, ClientOptions options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() = default;

  Lock lock() { return Lock(mutex_); }
  Dispatcher& dispatcher() { return dispatcher_; }
  Instant deadline() const { return steady_now() + timeout_; }

  // With the lock held.
  Core& core() { return core_; }
  void flush_soon();
  void throw_if_closed() const;
  void attach(HandleId id, std::shared_ptr<Handle> handle);
  Exception timed_out() const;

  /// Once started, it must be closed before the last reference goes. Both without the lock.
  void start();
  void close();

 private:
  // Loop thread.
  template <class Action>
  void drive(Action action);
  void tick();
  void route(Effects& effects);
  void transmit(const Effects& effects);

  const zk::Location zookeeper_;
  const Duration timeout_;
  const std::function<void(const ConnectionChange&)> on_connection_;
  Dispatcher dispatcher_;

  std::mutex mutex_;
  Core core_;
  std::map<HandleId, std::shared_ptr<Handle>> handles_;  // Until each has ended.
  std::condition_variable changed_;
  bool will_flush_ = false;
  bool closing_ = false;
  bool closed_ = false;

  transport::Loop loop_;
  transport::Timer ticker_;
  Duration tick_interval_{};
  std::optional<transport::Dialer> dialer_;
  std::optional<zk::LeaderWatch> watch_;
  std::thread thread_;
};

}  // namespace tanist::client
