#pragma once

#include <optional>
#include <string>

#include "coordination/base/ids.hpp"
#include "coordination/base/result.hpp"
#include "coordination/base/time.hpp"
#include "coordination/wire/tagged.hpp"

// What both the client protocol and the log speak of. The declarations are the format of both.
namespace tanist::wire {

constexpr Duration shortest_lease = 100ms;
constexpr Duration longest_lease = 30s;
constexpr Duration shortest_deadline = 10ms;
constexpr Duration longest_deadline = 24h;

/// A message's place in a feed that several publishers have: a sequence number, or a time.
using Mark = std::uint64_t;
constexpr Mark highest_mark = INT64_MAX;

/// Microseconds since 1970.
using Timestamp = std::uint64_t;

inline Timestamp timestamp_of(WallTime time) {
  return static_cast<Timestamp>(std::max(time.time_since_epoch(), Duration::zero()).count());
}

/// Repliers and durable subscribers stand by for each other as publishers do, so each has a claim.
/// `worker` came with level 2. Nobody may send it to an older broker.
enum class ClaimKind : std::uint8_t { exclusive, shared, replier, durable, worker };
constexpr ClaimKind last_of(ClaimKind) { return ClaimKind::worker; }

/// Such claims are all served together, and none is the owner.
constexpr bool is_shared(ClaimKind kind) {
  return kind == ClaimKind::shared || kind == ClaimKind::worker;
}

struct ClaimTerms {
  std::string topic;  // Or a `DurableId::key`, or a `GroupId::key`.
  std::string publisher;
  std::int32_t strength;
  ClaimKind kind;
  Duration lease;
  Duration deadline{};  // 0 is none.
  bool gapless = false;
  Tagged<1, bool> relay{};  // Its messages are passed on, and never stored.

  bool is_shared() const { return wire::is_shared(kind); }
  bool relays() const { return relay.value_or(false); }
};

Result<> check_range(std::string_view what, Duration value, Duration low, Duration high);
Result<> check_terms(const ClaimTerms& terms);

/// Names a durable subscription. One name with two patterns is two subscriptions.
struct DurableId {
  std::string name;
  std::string pattern;

  /// How frames and files spell it where they have room for only a topic's name. No topic begins
  /// with `#`, and no name holds a tab, so keys sort as their ids do.
  std::string key() const { return "#" + name + "\t" + pattern; }
  static std::optional<DurableId> from_key(std::string_view key);
  auto operator<=>(const DurableId&) const = default;
};

/// Names a group of workers. A name has one pattern.
struct GroupId {
  std::string name;
  std::string pattern;

  /// As `DurableId::key`. No topic begins with `+` either.
  std::string key() const { return "+" + name + "\t" + pattern; }
  static std::optional<GroupId> from_key(std::string_view key);
  auto operator<=>(const GroupId&) const = default;
};

/// Why a topic changed hands. The first three are of the new owner, and the others of the old.
enum class Cause : std::uint8_t {
  claimed,
  returned,
  strength,
  closed,
  disconnected,
  silent,
  deadline,
  expired,
  conflict,
  forbidden
};
constexpr Cause last_of(Cause) { return Cause::forbidden; }

/// Names are empty for nobody.
struct Handover {
  Index entry;
  Offset at;  // The new owner's messages begin here.
  std::string owner;
  std::string previous;
  Cause cause;
};

/// Names a batch whichever client sends it. A topic stores it only if its sequence is above all
/// that it has stored of that producer.
struct ProducerSequence {
  std::uint64_t producer;
  std::uint64_t sequence;
};

/// `time` and `entry` came with level 2, and their values are a `Timestamp` and an `Index`. Nobody
/// may send them to an older broker.
enum class StartKind : std::uint8_t { last, offset, key, time, entry };
constexpr StartKind last_of(StartKind) { return StartKind::entry; }

/// Whether only a search of the history can make an offset of it.
constexpr bool needs_search(StartKind kind) {
  return kind == StartKind::time || kind == StartKind::entry;
}

struct Start {
  StartKind kind;
  std::uint64_t value;    // "New" is the last 0, and "oldest" the last 2^64 - 1.
  std::uint64_t lead_in;  // Earlier messages to send too, which fill a history window.
};

/// Where a subscriber is in one topic.
struct TopicPosition {
  std::string topic;
  Generation generation{};  // That the offset belongs to; 0 if not known.
  Offset next{};
  Index handover{};  // It knows of those up to here.
};

/// Some messages of one topic, from `first` up to `end`.
struct OffsetRange {
  std::string topic;
  Generation generation;
  Offset first;
  Offset end;
};

/// What a topic keeps. A field that is not set follows the leader's default.
struct Retention {
  static constexpr std::uint64_t unlimited = UINT64_MAX;
  static constexpr std::uint64_t inherited = UINT64_MAX - 1;  // As a change, it unsets the field.

  std::optional<std::uint64_t> messages;
  std::optional<std::uint64_t> bytes;
  std::optional<std::uint64_t> microseconds;

  bool is_set() const { return messages || bytes || microseconds; }

  /// These fields, and `others` where these are not set.
  Retention over(const Retention& others) const {
    const auto either = [](std::optional<std::uint64_t> own, std::optional<std::uint64_t> other) {
      return own == inherited ? std::nullopt : own ? own : other;
    };
    return {either(messages, others.messages), either(bytes, others.bytes),
            either(microseconds, others.microseconds)};
  }
};

}  // namespace tanist::wire
