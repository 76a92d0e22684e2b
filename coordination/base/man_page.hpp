#pragma once

#include <string>

#include "coordination/base/command_syntax.hpp"

namespace tanist {

/// As "tanist-topic-set", which man also finds from `man tanist topic-set`.
std::string man_page_name(const CommandSyntax& command);

/// The page of one command, in roff. It refers to those of its subcommands.
std::string man_page(const CommandSyntax& command);

}  // namespace tanist
