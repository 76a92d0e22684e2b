#pragma once

#include "client/mqtt/core/context.hpp"

namespace tanist::mqtt {

/// The CONNACK that a CONNECT gets if its user and its session allow, or else a refusal. It fills
/// in or lowers what the client has asked for in `connect`.
Connack negotiate(Connect& connect, Context& context);

/// Whether that user may connect so.
Answer admit(const Connect& connect, const User& user, const Context& context);

}  // namespace tanist::mqtt
