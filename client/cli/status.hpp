#pragma once

#include "client/cli/invocation.hpp"

namespace tanist::cli {

/// Each command that changes the cluster shows the result in this way too.
void print_status(Invocation& invocation, const ClusterStatus& status);

}  // namespace tanist::cli
