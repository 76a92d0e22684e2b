#pragma once

#include "client/mqtt/core/context.hpp"
#include "client/mqtt/core/permissions.hpp"

namespace tanist::mqtt {

/// The topics that one connection publishes to: their aliases, and its claims on them.
class PublishTargets {
 public:
  PublishTargets(Peer& peer, const AskedRank& rank) : peer_(peer), rank_(rank) {}

  /// Gives the message its topic. If the alias is wrong, it fails the connection and returns false.
  bool resolve_alias(Publish& publish);

  /// Null if the message is refused, and then `refusal` says why.
  std::shared_ptr<TopicClaim> claim_for(const ApplicationMessage& message, Answer& refusal);

  /// Lets go of the claims that are no longer worth keeping.
  void tick();

 private:
  struct Target {
    std::shared_ptr<TopicClaim> claim;
    AskedRank asked;
    Instant opened_at;
    Instant used_at;
  };

  Target* open(const std::string& topic, const AskedRank& asked, Answer& refusal);

  Peer& peer_;
  AskedRank rank_;  // Of the CONNECT.
  std::map<std::uint16_t, std::string> aliases_;
  std::unordered_map<std::string, Target> targets_;
  Instant next_sweep_{};
};

}  // namespace tanist::mqtt
