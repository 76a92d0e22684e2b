#pragma once

#include <string>

#include <fmt/core.h>

namespace tanist {

/// As the worked examples in the docs show bytes.
inline std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace tanist
