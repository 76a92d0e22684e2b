#include "coordination/base/descriptor.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "coordination/base/text.hpp"

namespace tanist {

Descriptor placeholder_descriptor() { return Descriptor(::eventfd(0, EFD_CLOEXEC)); }

std::size_t descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

std::string describe_system_error(int error_number) {
  if (error_number != EMFILE) return system_message(error_number);
  return fmt::format("this process has too many open files (its limit, ulimit -n, is {})",
                     descriptor_limit());
}

Result<> check_free_descriptors(std::size_t count) {
  // Counted, and not taken: another thread may need one meanwhile, and libzmq aborts without.
  const int lowest = placeholder_descriptor().get();
  if (lowest < 0) return Error{Errc::busy, describe_system_error(errno)};
  const std::size_t limit = descriptor_limit();
  std::size_t free = 1;
  for (int number = lowest + 1; free < count && std::cmp_less(number, limit); ++number)
    free += ::fcntl(number, F_GETFD) < 0 ? 1U : 0U;
  if (free < count) return Error{Errc::busy, describe_system_error(EMFILE)};
  return {};
}

}  // namespace tanist
