#pragma once

#include <filesystem>

#include "coordination/base/command_syntax.hpp"
#include "coordination/base/result.hpp"

namespace tanist {

/// Writes a program's man pages and completions into `share`, where man and the shells look.
Result<> write_manuals(const CommandSyntax& program, const std::filesystem::path& share);

}  // namespace tanist
