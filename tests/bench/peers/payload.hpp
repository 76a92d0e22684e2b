#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace tanist::bench {

/// A message of a fixed size, which begins with its number.
class Payload {
 public:
  explicit Payload(std::size_t bytes) : bytes_(bytes, 'x') {}

  /// Good until the next call.
  std::string_view numbered(std::uint64_t number) {
    std::memcpy(bytes_.data(), &number, sizeof number);
    return bytes_;
  }

 private:
  std::string bytes_;
};

constexpr std::size_t ring_message_bytes = 100;

inline void build_ring_message(void* room, std::uint64_t number) {
  std::memset(room, 'x', ring_message_bytes);
  std::memcpy(room, &number, sizeof number);
}

inline std::uint64_t number_of(const void* payload) {
  std::uint64_t number = 0;
  std::memcpy(&number, payload, sizeof number);
  return number;
}

}  // namespace tanist::bench
