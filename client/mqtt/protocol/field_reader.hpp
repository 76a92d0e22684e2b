#pragma once

#include "client/mqtt/protocol/decode.hpp"

namespace tanist::mqtt {

/// Reads the fields of an untrusted packet. It remembers the first thing that is wrong, and from
/// then on is empty and gives zeros, so a parser checks once, at the end. Borrows `bytes`.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  void require(bool holds, Reason reason, const char* otherwise) {
    if (holds || has_failed()) return;
    reason_ = reason;
    why_ = otherwise;
    rest_ = {};
  }

  std::string_view take(std::size_t size) {
    require(size <= left(), Reason::malformed_packet, "a packet ends in the middle of a field");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(big_endian(1)); }
  std::uint16_t two_bytes() { return static_cast<std::uint16_t>(big_endian(2)); }
  std::uint32_t four_bytes() { return big_endian(4); }

  std::uint32_t variable_integer() {
    std::uint32_t value = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
      const std::uint32_t digit = byte();
      value |= (digit & 0x7FU) << shift;
      if (digit >= 0x80) continue;
      require(digit > 0 || shift == 0, Reason::malformed_packet, "a length has needless bytes");
      return value;
    }
    require(false, Reason::malformed_packet, "a length has more than four bytes");
    return 0;
  }

  std::string binary() { return std::string(take(two_bytes())); }

  std::string text() {
    std::string text = binary();
    require(is_mqtt_string(text), Reason::malformed_packet,
            "a string is not UTF-8, or has a null character");
    return text;
  }

  std::size_t left() const { return rest_.size(); }
  bool has_failed() const { return why_ != nullptr; }
  Answer failure() const { return {reason_, why_}; }

 private:
  std::uint32_t big_endian(std::size_t size) {
    std::uint32_t value = 0;
    for (const char digit : take(size)) value = value << 8U | static_cast<std::uint8_t>(digit);
    return value;
  }

  std::string_view rest_;
  Reason reason_ = Reason::success;
  const char* why_ = nullptr;
};

}  // namespace tanist::mqtt
