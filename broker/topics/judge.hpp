#pragma once

#include "broker/topics/ledger.hpp"
#include "broker/topics/limits.hpp"

// The leader's rules. Each looks at the ledger and says what to write; none changes anything.
namespace tanist::topics {

/// An error is the reason to give the publisher.
Result<OpenClaim> judge_claim(const Ledger& ledger, const Limits& limits, ClaimKey key,
                              const wire::ClaimTerms& terms);

Result<SetRetention> judge_retention(const Ledger& ledger, const Limits& limits,
                                     const wire::AskSetRetention& request);

/// What the leader knows beyond the ledger.
struct Circumstances {
  WallTime now;
  bool has_room = true;
};

/// A suspended claim comes back, unless its topic has changed kind meanwhile.
Command judge_revival(const Ledger& ledger, const Claim& claim);

/// What a batch proves of its claim, before it is judged: that an idle one speaks again, or that a
/// warming one holds all that follows the topic's last mark.
std::optional<Command> judge_arrival(const Ledger& ledger, const Claim& claim,
                                     const wire::Publish& publish);

/// Leaves out the places that would change nothing, that make no sense, or that are new
/// while there is no room for more positions.
MoveDurable judge_acknowledgement(const Ledger& ledger, const Limits& limits, const Claim& claim,
                                  const std::vector<wire::Place>& places);

/// Gives nothing to write for a batch that was judged before. An error is a breach of the protocol.
Result<std::optional<Command>> judge_batch(const Ledger& ledger, const Limits& limits,
                                           const Claim& claim, const wire::Publish& publish,
                                           Circumstances circumstances);

}  // namespace tanist::topics
