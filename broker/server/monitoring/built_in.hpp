#pragma once

#include <span>
#include <string_view>

// What CMake puts into the program: its version, and the files of page/.
namespace tanist::monitoring::built_in {

struct File {
  std::string_view path;  // Such as /page.js.
  std::string_view text;
};

extern const std::string_view version;
extern const std::span<const File> files;

}  // namespace tanist::monitoring::built_in
