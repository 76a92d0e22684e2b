#include "coordination/wire/binary.hpp"

#include <climits>
#include <isa-l/crc.h>

#include "coordination/base/check.hpp"

namespace tanist::wire {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t so_far) {
  if (bytes.empty()) return so_far;
  CHECK(bytes.size() <= INT_MAX);
  // ISA-L only reads the buffer, and leaves the standard's two inversions to its caller.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
}

}  // namespace tanist::wire
