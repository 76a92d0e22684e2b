#pragma once

#include "coordination/base/command_line.hpp"

namespace tanist::server {

/// The subcommands that work on the data folder of a broker that is not running.
void add_offline_commands(Command& program);

}  // namespace tanist::server
