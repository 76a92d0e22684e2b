#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/topics/command.hpp"

namespace tanist::topics {

struct KeptVerdict {
  Sequence sequence;
  wire::Ruling ruling;
  Offset first_offset;
};

struct Claim {
  ClaimKey key;
  wire::ClaimTerms terms;
  Index seniority;  // The entry that opened it.
  bool live = true;
  Sequence next_sequence{};
  std::vector<KeptVerdict> verdicts{};  // Those that the publisher may still ask for.
};

/// Exists while it has a claim or a message.
struct Topic {
  Offset end{};
  std::vector<ClaimKey> ranking;  // By strength, then seniority; suspended claims keep a place.
};

/// Claims, verdicts and offsets: the same on every broker that has applied the same entries.
/// A leader keeps a second copy that runs ahead of the commit, to judge requests against.
class Ledger {
 public:
  using Topics = std::map<std::string, Topic, std::less<>>;

  /// Fails, changing nothing, on a command that no leader would have written here.
  Result<> apply(Index index, const Command& command);

  const Topics& topics() const { return topics_; }
  const std::map<ClaimKey, Claim>& claims() const { return claims_; }
  const Claim* find(ClaimKey key) const;
  std::vector<ClaimKey> claims_of(SessionId session) const;
  Offset end_of(std::string_view topic) const;

  /// The owner of an exclusive topic. Live claims are all of one kind, so it tells the kind too.
  const Claim* best_live_claim(std::string_view topic) const;
  bool owns(const Claim& claim) const;

  /// Empty if the topic has no live claim, or is shared.
  std::string owner_name(std::string_view topic) const;

  /// The topic whose claims `command` is about to change, if any.
  std::optional<std::string> claims_changed_by(const Command& command) const;

 private:
  Result<> open(Index index, const OpenClaim& command);
  Result<> set_live(ClaimKey key, bool live);
  Result<> end(ClaimKey key);
  Result<> store(const StoreBatch& command);
  Result<> keep_verdict(const BatchTag& tag, wire::Ruling ruling, Offset first_offset);

  std::map<ClaimKey, Claim> claims_;
  Topics topics_;
};

}  // namespace tanist::topics
