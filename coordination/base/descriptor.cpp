#include "coordination/base/descriptor.hpp"

#include <sys/eventfd.h>

#include <vector>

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
  std::vector<Descriptor> taken;
  taken.reserve(count);
  while (taken.size() < count) {
    if (!taken.emplace_back(placeholder_descriptor()))
      return Error{Errc::busy, describe_system_error(errno)};
  }
  return {};
}

}  // namespace tanist
