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

/// Exists while it has a claim or a setting, or has had a message.
struct Topic {
  Offset end{};
  Generation generation{};
  wire::Retention retention{};
  std::vector<ClaimKey> ranking;  // By strength, then seniority; suspended claims keep a place.
  std::size_t live_claims = 0;
  bool is_shared = false;  // Of its live claims, which are all of one kind.
};

/// Claims, verdicts and offsets: the same on every broker that has applied the same entries.
/// A leader keeps a second copy that runs ahead of the commit, to judge requests against.
class Ledger {
 public:
  using Topics = std::map<std::string, Topic, std::less<>>;

  /// The topics' rankings are rebuilt from `claims`.
  static Result<Ledger> restore(Topics topics, std::vector<Claim> claims);

  /// Fails, changing nothing, on a command that no leader would have written here.
  Result<> apply(Index index, const Command& command);

  const Topics& topics() const { return topics_; }
  const std::map<ClaimKey, Claim>& claims() const { return claims_; }
  /// An empty one if it does not exist.
  const Topic& topic_named(std::string_view name) const;
  const Claim* find(ClaimKey key) const;
  std::vector<ClaimKey> claims_of(SessionId session) const;
  std::size_t count_claims_of(SessionId session) const;
  Offset end_of(std::string_view topic) const { return topic_named(topic).end; }
  Generation generation_of(std::string_view topic) const { return topic_named(topic).generation; }
  const wire::Retention& retention_of(std::string_view topic) const {
    return topic_named(topic).retention;
  }

  /// The owner, if the topic is exclusive.
  const Claim* best_live_claim(std::string_view topic) const;
  bool owns(const Claim& claim) const;

  /// Empty if the topic has no live claim, or is shared.
  std::string owner_name(std::string_view topic) const;

  /// The topic whose claims `command` is about to change, if any.
  std::optional<std::string> claims_changed_by(const Command& command) const;

 private:
  void drop_if_unused(const std::string& topic);
  Result<> open(Claim claim);
  void count_live(const Claim& claim, bool live);
  Result<> set_live(ClaimKey key, bool live);
  Result<> end(ClaimKey key);
  Result<> store(Index index, const StoreBatch& command);
  Result<> keep_verdict(const BatchTag& tag, wire::Ruling ruling, Offset first_offset);

  std::map<ClaimKey, Claim> claims_;
  std::map<SessionId, std::size_t> claim_counts_;
  Topics topics_;
};

}  // namespace tanist::topics
