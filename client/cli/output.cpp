#include "client/cli/output.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <climits>

#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

constexpr std::size_t max_buffered_bytes = 1_MiB;

/// After a signal, a reader that takes nothing for this long is given up on.
constexpr int stop_timeout_ms = 1000;

/// The most that a write cannot block on, once `poll` has found room.
std::size_t safe_write_bytes() {
  struct stat status {};
  return ::fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
}

}  // namespace

void Output::line(std::string_view text, std::string_view ending) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return buffer_.size() < max_buffered_bytes; });
  if (buffer_.empty()) changed_.notify_all();
  buffer_.append(text).append(ending);
}

bool Output::drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return buffer_.empty() && !is_writing_; });
  return is_writable_;
}

Result<> Output::finish() {
  if (!thread_.joinable()) return outcome_;
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_all();
  thread_.join();
  return outcome_;
}

void Output::run() {
  std::unique_lock lock(mutex_);
  for (std::string taken;; taken.clear()) {
    changed_.wait(lock, [this] { return finishing_ || !buffer_.empty(); });
    if (buffer_.empty()) return;
    taken.swap(buffer_);
    is_writing_ = true;
    changed_.notify_all();
    lock.unlock();
    const bool written = is_writable_ && write(taken);
    if (!written) stop_.raise();
    lock.lock();
    is_writing_ = false;
    is_writable_ = written;
    changed_.notify_all();
  }
}

bool Output::write(std::string_view bytes) {
  static const std::size_t most = safe_write_bytes();
  while (!bytes.empty()) {
    pollfd room{STDOUT_FILENO, POLLOUT, 0};
    if (::poll(&room, 1, stop_timeout_ms) <= 0) {
      if (stop_.was_signalled()) return false;
      continue;
    }
    const ssize_t written = ::write(STDOUT_FILENO, bytes.data(), std::min(bytes.size(), most));
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR && errno != EAGAIN) {
      if (errno != EPIPE)
        outcome_ = fail(Errc::io, "cannot write to stdout: {}", system_message(errno));
      return false;
    }
  }
  return true;
}

}  // namespace tanist::cli
