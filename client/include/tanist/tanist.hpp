#pragma once

// The whole client API. Start at `Client`.
#include <tanist/client.hpp>
#include <tanist/ring.hpp>
