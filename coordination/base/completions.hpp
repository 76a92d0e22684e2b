#pragma once

#include <string>

#include "coordination/base/command_syntax.hpp"

namespace tanist {

// Scripts that complete a program's subcommands, flags and values. They never run the program.
std::string bash_completion(const CommandSyntax& program);
std::string zsh_completion(const CommandSyntax& program);
std::string fish_completion(const CommandSyntax& program);

}  // namespace tanist
