#pragma once

#include <string>
#include <variant>
#include <vector>

#include "broker/topics/command.hpp"
#include "coordination/base/overloaded.hpp"

// A claim is a client's bid to be the owner of something: the publisher that gets through on a
// topic, its replier, or the subscriber that a durable subscription serves. A worker has one too.
namespace tanist::topics {

using wire::DurableId;
using wire::GroupId;

/// What a claim is on: a durable subscription, a group, or a topic by its name.
using Target = std::variant<DurableId, GroupId, std::string>;

/// Frames and files have one string for any kind of target.
inline Target target_of(const std::string& key) {
  if (auto durable = DurableId::from_key(key)) return *durable;
  if (auto group = GroupId::from_key(key)) return *group;
  return key;
}
inline std::string key_of(const Target& target) {
  return std::visit(Overloaded{[](const std::string& topic) { return topic; },
                               [](const auto& id) { return id.key(); }},
                    target);
}

struct Terms {
  Target target;
  std::string publisher;
  std::int32_t strength;
  wire::ClaimKind kind;
  Duration lease;
  Duration deadline;  // 0 is none.
  bool gapless;
  bool relays;

  bool is_shared() const { return wire::is_shared(kind); }

  // Exactly one of these is not null.
  const std::string* topic() const { return std::get_if<std::string>(&target); }
  const DurableId* durable() const { return std::get_if<DurableId>(&target); }
  const GroupId* group() const { return std::get_if<GroupId>(&target); }
};

inline Terms terms_of(const wire::ClaimTerms& t) {
  return {target_of(t.topic), t.publisher, t.strength, t.kind, t.lease,
          t.deadline,         t.gapless,   t.relays()};
}

/// The answer that a batch got, which a retry of it gets too (P2).
struct CachedAck {
  Sequence sequence;
  wire::PublishStatus status;
  Offset first_offset;
};

struct Claim {
  ClaimKey key;
  Terms terms;
  Index seniority;  // The entry that opened it.
  bool live = true;
  bool is_idle = false;     // Suspended by its deadline, so only a batch revives it.
  bool is_warming = false;  // Until `ReadyClaim`, it takes the topic only if nobody else can.
  Sequence next_sequence{};
  std::vector<CachedAck> acks{};  // Those that the publisher may still ask for.

  /// A worker that is suspended has lost its jobs, so its claim never comes back (W1).
  bool revives_when_heard() const { return !live && !is_idle && terms.group() == nullptr; }
};

/// A target keeps so many of its latest handovers, for subscribers that are behind.
constexpr std::size_t max_handovers = 32;

/// The claims on one target, and how it has changed hands.
struct Ownership {
  Index fencing_token{};  // The entry of its last handover.
  std::vector<wire::Handover> handovers{};
  std::vector<ClaimKey> ranking{};  // By strength, then seniority, whether live or not.
  std::size_t live_claims = 0;
  wire::ClaimKind kind{};  // Of its live claims, which are all of one.

  bool is_shared() const { return live_claims > 0 && wire::is_shared(kind); }
};

}  // namespace tanist::topics
