#include "coordination/transport/loop.hpp"

#include <unistd.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "coordination/base/descriptor.hpp"
#include "coordination/transport/loop_impl.hpp"

namespace tanist::transport {

void Loop::Impl::run_with_deferred(const Task& task) {
  std::vector<Task> tasks;
  deferred = &tasks;
  try {
    task();
    // By index, since each may add more. None runs after `stop`, just as no posted task does.
    for (std::size_t next = 0; next < tasks.size(); ++next) {
      Task due = std::move(tasks[next]);
      io.stopped() ? post(std::move(due)) : due();
    }
  } catch (...) {
    deferred = nullptr;
    throw;
  }
  deferred = nullptr;
}

void Loop::Impl::post(Task task) {
  boost::asio::post(io, [this, task = std::move(task)]() mutable {
    take_turn([&] { std::exchange(task, nullptr)(); });  // What it holds goes within its turn too.
  });
}

void Loop::Impl::run_at_each(boost::asio::signal_set& signals, Task task) {
  signals.async_wait(
      [this, &signals, task = std::move(task)](boost::system::error_code error, int) {
        if (error) return;
        run_at_each(signals, task);
        take_turn(task);
      });
}

Loop::Loop(NoSockets) : impl_(std::make_unique<Impl>()) {}

Loop::Loop() : Loop(NoSockets{}) {
  // ZeroMQ aborts if it cannot make an epoll for its threads, which it starts with the first
  // socket. So that follows the check at once. Asio too opens its descriptors at their first use.
  if (const Result<> free = check_free_descriptors(descriptors + 1); !free)
    throw std::runtime_error(free.error().message);
  try {
    // The default of 1,023 is a few hundred connections, since each has a monitor.
    impl_->zmq.emplace().set(zmq::ctxopt::max_sockets, 16'384);
    const zmq::socket_t first_socket(*impl_->zmq, zmq::socket_type::pair);
    const boost::asio::steady_timer first_timer(impl_->io);
  } catch (const zmq::error_t& error) {
    throw std::runtime_error(describe_system_error(error.num()));
  }
}

Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = boost::asio::make_work_guard(impl_->io);
  // However it ends, no other thread may then be in a task, or begin one.
  const auto set_running_in = [this](pid_t process) {
    const std::lock_guard lock(impl_->turn);
    impl_->running_in = process;
  };
  set_running_in(::getpid());
  try {
    impl_->io.run();
  } catch (...) {
    set_running_in(0);
    throw;
  }
  set_running_in(0);
  impl_->io.restart();
}

void Loop::stop() { impl_->io.stop(); }
void Loop::close() { impl_.reset(); }

void Loop::post(Task task) {
  if (impl_) impl_->post(std::move(task));
}

void Loop::defer(Task task) {
  if (impl_->deferred == nullptr) return post(std::move(task));
  impl_->deferred->push_back(std::move(task));
}

bool Loop::try_run(const Task& task) {
  if (!impl_) return false;
  const std::unique_lock lock(impl_->turn, std::try_to_lock);
  // A forked child must leave the sockets alone.
  if (!lock || impl_->running_in != ::getpid() || impl_->io.stopped()) return false;
  impl_->run_with_deferred(task);
  return true;
}

void Loop::on_stop_signal(Task task) {
  impl_->run_at_each(impl_->stop_signals.emplace(impl_->io, SIGINT, SIGTERM), std::move(task));
}

void Loop::on_reload_signal(Task task) {
  impl_->run_at_each(impl_->reload_signals.emplace(impl_->io, SIGHUP), std::move(task));
}

struct Timer::Impl {
  explicit Impl(Loop& loop) : loop(loop.impl()), timer(loop.impl().io) {}

  Loop::Impl& loop;
  boost::asio::steady_timer timer;
  std::uint64_t setting = 0;  // Asio cannot cancel a wait that has already completed.
};

Timer::Timer(Loop& loop) : impl_(std::make_shared<Impl>(loop)) {}
Timer::~Timer() = default;

void Timer::after(Duration delay, Task task) {
  impl_->timer.expires_after(delay);
  impl_->timer.async_wait([&loop = impl_->loop, weak = std::weak_ptr(impl_),
                           setting = ++impl_->setting,
                           task = std::move(task)](boost::system::error_code) mutable {
    loop.take_turn([&] {
      const Task held = std::exchange(task, nullptr);
      if (const auto impl = weak.lock(); impl && impl->setting == setting) held();
    });
  });
}

void Loop::Impl::tell_host_watches() {
  // Each task may make and destroy watches.
  const std::uint64_t last = host_watches_made;
  for (auto next = host_watches.begin(); next != host_watches.end() && next->first <= last;) {
    const auto [id, task] = *next;
    task();
    next = host_watches.upper_bound(id);
  }
}

HostWatch::HostWatch(Loop& loop, std::string host, Task on_answer)
    : loop_(loop), host_(std::move(host)), id_(++loop.impl().host_watches_made) {
  loop.impl().host_watches.emplace(id_, std::move(on_answer));
  loop.impl().resolver.refresh(host_);
}

HostWatch::~HostWatch() { loop_.impl().host_watches.erase(id_); }

Resolution HostWatch::known() const { return loop_.impl().resolver.known(host_); }

}  // namespace tanist::transport
