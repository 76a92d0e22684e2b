#pragma once

#include "broker/topics/limits.hpp"
#include "broker/topics/metadata.hpp"
#include "coordination/wire/batch.hpp"

// The leader's rules. Each looks at the metadata and says what to write; none changes anything.
namespace tanist::topics {

/// An error is the reason to give the publisher.
Result<OpenClaim> validate_claim(const Metadata& metadata, const Limits& limits, ClaimKey key,
                                 const wire::ClaimTerms& asked);

Result<SetRetention> validate_retention(const Metadata& metadata, const Limits& limits,
                                        const wire::AskSetRetention& request, Level level);

/// The durable subscription need not exist yet.
Result<> validate_hold(const Metadata& metadata, const DurableId& id, Level level);

Result<> check_hold_fits(const Metadata& metadata, const std::string& pattern);

/// A job's results and its dead letter are stored as a shared publisher's batch would be (P4).
Result<> check_takes_results(const Metadata& metadata, const Limits& limits,
                             const std::string& topic);

/// Durable subscriptions and groups need stored messages. With wildcards, they pass over a topic
/// that has none.
Result<> check_is_stored(const Metadata& metadata, const std::string& pattern);

Error too_many_durable_positions(const Limits& limits);
Error needs_level_two(std::string_view features);
Result<> check_start(wire::Start start, Level level);

/// What the leader knows beyond the metadata.
struct LeaderConditions {
  WallTime now;
  bool has_room = true;
};

/// A suspended claim comes back, unless its topic has changed kind meanwhile.
Command validate_revival(const Metadata& metadata, const Claim& claim);

/// What a batch proves of its claim, before it is validated: that an idle one speaks again, or that
/// a warming one holds all that follows the topic's last mark.
std::optional<Command> validate_arrival(const Metadata& metadata, const Claim& claim,
                                        const wire::Publish& publish);

/// Leaves out the positions that would change nothing, that make no sense, or that are new
/// while there is no room for more positions.
MoveDurable validate_acknowledgement(const Metadata& metadata, const Limits& limits,
                                     const DurableId& durable,
                                     const std::vector<wire::TopicPosition>& positions);

bool is_too_large(const Limits& limits, const wire::BatchSummary& summary, const Bytes& batch);

/// Gives nothing to write for a batch that was validated before. An error is a breach of the
/// protocol.
Result<std::optional<Command>> validate_batch(const Metadata& metadata, const Limits& limits,
                                              const Claim& claim, const wire::Publish& publish,
                                              LeaderConditions conditions);

}  // namespace tanist::topics
