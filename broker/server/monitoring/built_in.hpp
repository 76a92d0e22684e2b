#pragma once

#include <string_view>

// What CMake puts into the program: its version, and the files of page/.
namespace tanist::monitoring::built_in {

extern const std::string_view version;
extern const std::string_view html;
extern const std::string_view css;
extern const std::string_view js;

}  // namespace tanist::monitoring::built_in
