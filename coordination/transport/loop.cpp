#include "coordination/transport/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "coordination/transport/loop_impl.hpp"

namespace tanist::transport {

Loop::Loop() : impl_(std::make_unique<Impl>()) {
  // The default of 1,023 is a few hundred connections, since each has a monitor.
  impl_->zmq.set(zmq::ctxopt::max_sockets, 16'384);
}

Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = boost::asio::make_work_guard(impl_->io);
  impl_->io.run();
}

void Loop::stop() { impl_->io.stop(); }
void Loop::post(Task task) { boost::asio::post(impl_->io, std::move(task)); }

void Loop::on_stop_signal(Task task) {
  if (!impl_->signals) impl_->signals.emplace(impl_->io, SIGINT, SIGTERM);
  impl_->signals->async_wait([this, task = std::move(task)](boost::system::error_code error, int) {
    if (error) return;
    on_stop_signal(task);
    task();
  });
}

struct Timer::Impl {
  explicit Impl(Loop& loop) : timer(loop.impl().io) {}

  boost::asio::steady_timer timer;
  std::uint64_t setting = 0;  // Asio cannot cancel a wait that has already completed.
};

Timer::Timer(Loop& loop) : impl_(std::make_shared<Impl>(loop)) {}
Timer::~Timer() = default;

void Timer::after(Duration delay, Task task) {
  impl_->timer.expires_after(delay);
  impl_->timer.async_wait([weak = std::weak_ptr(impl_), setting = ++impl_->setting,
                           task = std::move(task)](boost::system::error_code) {
    if (const auto impl = weak.lock(); impl && impl->setting == setting) task();
  });
}

}  // namespace tanist::transport
