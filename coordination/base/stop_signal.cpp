#include "coordination/base/stop_signal.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

namespace tanist {
namespace {

Descriptor take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // Unless under nohup.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
}

}  // namespace

StopSignal::StopSignal()
    : signals_(take_over_signals()),
      raised_event_(::eventfd(0, EFD_CLOEXEC)),
      done_event_(::eventfd(0, EFD_CLOEXEC)),
      thread_([this] { watch(); }) {}

StopSignal::~StopSignal() {
  ::eventfd_write(done_event_.get(), 1);
  thread_.join();
}

void StopSignal::raise() {
  raised_ = true;
  ::eventfd_write(raised_event_.get(), 1);
}

bool StopSignal::wait_until(Instant deadline) const {
  while (!raised_ && steady_now() < deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_now());
    pollfd event{descriptor(), POLLIN, 0};
    ::poll(&event, 1,
           static_cast<int>(std::clamp<std::chrono::milliseconds>(left, 0ms, 1h).count()));
  }
  return raised_;
}

void StopSignal::watch() {
  // With no events asked for, stdout shows only that its reader has gone.
  std::array<pollfd, 3> events{
      {{done_event_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
  auto& [done, signal, output] = events;
  std::optional<Instant> first_signal_at;
  while (done.revents == 0) {
    if (::poll(events.data(), events.size(), -1) <= 0) continue;
    if (output.revents != 0) {
      if (output.revents != POLLNVAL) raise();
      output.fd = -1;
    }
    signalfd_siginfo info{};
    if (signal.revents == 0 || ::read(signal.fd, &info, sizeof info) <= 0) continue;
    // `timeout` and some shells send one signal twice: to the process, and to its group.
    first_signal_at = first_signal_at.value_or(steady_now());
    if (steady_now() - *first_signal_at > 100ms) std::_Exit(128 + static_cast<int>(info.ssi_signo));
    signalled_ = true;
    raise();
  }
}

}  // namespace tanist
