#pragma once

#include <cstring>

#include "tests/bench/peers/system.hpp"

// Messages that are joined by hand, each after its length.
namespace tanist::bench {

using Length = std::uint32_t;

inline void add_to_pack(std::string& pack, std::string_view payload) {
  const auto length = Length(payload.size());
  pack.append(reinterpret_cast<const char*>(&length), sizeof length).append(payload);
}

inline void unpack(std::string_view pack, const Handler& handler) {
  while (pack.size() >= sizeof(Length)) {
    Length length = 0;
    std::memcpy(&length, pack.data(), sizeof length);
    const std::string_view payload = pack.substr(sizeof length, length);
    handler(payload);
    pack.remove_prefix(sizeof length + payload.size());
  }
}

}  // namespace tanist::bench
