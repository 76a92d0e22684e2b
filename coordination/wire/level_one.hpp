#pragma once

#include "coordination/wire/client_protocol.hpp"

// All that the protocol does only for Tanist 0.1. The cores speak the highest level, and what they
// say to a client of 0.1 is translated here, as it is encoded.
namespace tanist::wire::level_one {

/// Whoever makes no offer.
Offer implied_offer();

/// The nearest that a client of 0.1 understands.
Reply translate(Reply reply);

/// What a broker of 0.1 leaves out of its report, as far as that can be known.
void complete(StatusReport& report);

}  // namespace tanist::wire::level_one
