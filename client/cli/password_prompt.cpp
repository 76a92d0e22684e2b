#include "client/cli/password_prompt.hpp"

#include <poll.h>
#include <termios.h>

#include <array>

#include "coordination/base/text.hpp"

namespace tanist::cli {
namespace {

/// Byte by byte, which leaves the later lines to whoever reads next.
Result<std::string> read_password_line(const StopSignal& stop, std::size_t max_bytes) {
  std::string line;
  for (char byte = 0; line.size() <= max_bytes + 1; line += byte) {
    std::array<pollfd, 2> events{{{STDIN_FILENO, POLLIN, 0}, {stop.descriptor(), POLLIN, 0}}};
    while (::poll(events.data(), events.size(), -1) < 0 && errno == EINTR) continue;
    if (stop.is_raised()) return fail(Errc::closed, "stopped before a password was given");
    const ssize_t size = ::read(STDIN_FILENO, &byte, 1);
    if (size < 0) return fail(Errc::io, "cannot read the password: {}", system_message(errno));
    if (size == 0 || byte == '\n') break;
  }
  if (line.ends_with('\r')) line.pop_back();
  if (line.size() > max_bytes)
    return fail(Errc::invalid, "a password has at most {} bytes", max_bytes);
  if (line.empty())
    return fail(Errc::invalid, "the password is empty; give one on stdin, or use --certificate");
  return line;
}

Result<std::string> ask_twice(const StopSignal& stop, std::size_t max_bytes) {
  std::fputs("Password: ", stderr);
  Result<std::string> first = read_password_line(stop, max_bytes);
  TRY(first);
  std::fputs("Again: ", stderr);
  const Result<std::string> second = read_password_line(stop, max_bytes);
  TRY(second);
  if (*first != *second) return fail(Errc::invalid, "the two passwords differ");
  return first;
}

}  // namespace

Result<std::string> read_new_password(const StopSignal& stop, std::size_t max_bytes) {
  termios before{};
  if (::tcgetattr(STDIN_FILENO, &before) != 0) return read_password_line(stop, max_bytes);
  termios quiet = before;
  quiet.c_lflag = (quiet.c_lflag & ~tcflag_t{ECHO}) | ECHONL;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
  Result<std::string> password = ask_twice(stop, max_bytes);
  ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);  // The shell gets no rest of a long password.
  return password;
}

}  // namespace tanist::cli
