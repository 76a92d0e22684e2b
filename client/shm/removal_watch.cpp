#include "client/shm/removal_watch.hpp"

#include <csignal>

#include "coordination/base/text.hpp"

namespace tanist::shm {

RemovalWatch::RemovalWatch(Mapping& ring) : ring_(ring) {
  // The thread inherits this mask, so it takes none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    thread_->thread = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    failure_ = error.what();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!thread_->thread.joinable())
    throw Exception(Exception::Kind::rejected, "cannot start a thread for a ring: " + *failure_);
}

void RemovalWatch::run() {
  std::unique_lock lock(thread_->mutex);
  const auto is_stopping = [this] { return thread_->is_stopping; };
  while (!thread_->stopped.wait_for(lock, removal_check_interval, is_stopping) && !failure_) {
    if (replacement_ ? replacement_->is_removed() : ring_.is_removed()) replace();
  }
}

void RemovalWatch::replace() {
  // From here on the writer waits for the mutex after its next message. So the copy races with
  // that one at most, which overwrites only the oldest.
  was_removed_ = true;
  ring_.futex().fetch_or(1);
  try {
    Mapping next = ring_.make_replacement();
    if (replacement_) replacement_->mark_replaced();
    replacement_ = std::move(next);
  } catch (const std::exception& error) {
    failure_ = error.what();
    replacement_.reset();
    ring_.release();  // Its readers stop waiting.
  }
}

void RemovalWatch::switch_over() {
  if (::getpid() != process_) return;
  const std::lock_guard lock(thread_->mutex);
  if (failure_) {
    throw Exception(Exception::Kind::rejected,
                    fmt::format("the ring {} was removed, and cannot be made anew: {}",
                                quote(ring_.name()), *failure_));
  }
  was_removed_ = false;
  ring_.switch_to(*std::exchange(replacement_, std::nullopt));
}

RemovalWatch::~RemovalWatch() {
  if (::getpid() != process_) {
    std::ignore = thread_.release();
    return;
  }
  {
    const std::lock_guard lock(thread_->mutex);
    thread_->is_stopping = true;
  }
  thread_->stopped.notify_one();
  thread_->thread.join();
  try {
    switch_if_removed();
  } catch (const Exception&) {
    return;  // Then the readers are told of the removal.
  }
}

}  // namespace tanist::shm
