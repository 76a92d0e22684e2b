#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "coordination/base/ids.hpp"
#include "coordination/base/time.hpp"
#include "coordination/wire/frame.hpp"

// What clients and brokers say to each other. The order of fields, and of a variant's
// alternatives, is the wire format: add at the end, and raise `wire_version` for anything else.
namespace tanist::wire {

constexpr Duration shortest_lease = 100ms;
constexpr Duration longest_lease = 30s;

/// A publisher has at most this many batches unanswered, so a broker keeps no more verdicts.
constexpr std::uint64_t max_awaited_batches = 256;

/// The most that a broker lets one connection have under way, in each direction.
constexpr std::size_t max_window_bytes = 4_MiB;

/// A client reports deliveries once it has received this much, which is also the smallest window.
constexpr std::size_t receipt_interval_bytes = 128_KiB;

/// What a frame costs against a window or a credit: its body, and a little for the bookkeeping.
inline std::size_t cost_of(const Bytes& body) { return body.size() + 256; }

// ---- From a client.

/// Opens a connection. The client says nothing more until it is welcome.
struct Hello {
  ClusterId cluster;
  SessionId session;
  std::uint64_t attempt;  // Rises, so that a late Hello cannot push out a newer connection.
};

enum class Lane : std::uint8_t { control, bulk };
constexpr Lane last_of(Lane) { return Lane::bulk; }

/// Opens a connection from another broker. Every later frame on it is a `PeerMessage`.
struct PeerHello {
  ClusterId cluster;
  BrokerId from;
  BrokerId to;
  Lane lane;
  std::string endpoint;
};

/// Keeps leases alive when there is nothing else to say, and reopens the delivery window.
struct Ping {
  std::uint64_t received_bytes;  // The cost of the deliveries that arrived since the last Ping.
};

struct ClaimTerms {
  std::string topic;
  std::string publisher;
  std::int32_t strength;
  bool shared;
  Duration lease;
};

struct Claim {
  HandleId publisher;
  bool resume;  // The claim was granted before: if it is gone, say so and make no new one.
  ClaimTerms terms;
};

struct Publish {
  HandleId publisher;
  Sequence sequence;
  Sequence lowest_awaited;
  Bytes batch;
};

struct Release {
  HandleId publisher;
};

enum class StartKind : std::uint8_t { last, offset };
constexpr StartKind last_of(StartKind) { return StartKind::offset; }

struct Start {
  StartKind kind;
  std::uint64_t value;    // "New" is the last 0, and "oldest" the last 2^64 - 1.
  std::uint64_t lead_in;  // Earlier messages to send too, which fill a history window.
};

struct Subscribe {
  HandleId subscription;
  std::string topic;
  Start start;
  std::int64_t credit_bytes;
  Generation generation;  // That the offset belongs to; 0 if not known.
};

struct Credit {
  HandleId subscription;
  std::uint64_t bytes;
};

struct Unsubscribe {
  HandleId subscription;
};

struct AskStatus {};
struct AskOwners {
  std::string topic;
};
struct AskTopics {
  std::string after;
};
struct AskStepDown {
  Epoch epoch;  // A later leader does nothing, so the request is safe to repeat.
};

/// What a topic keeps. A field that is not set follows the leader's default.
struct Retention {
  static constexpr std::uint64_t unlimited = UINT64_MAX;

  std::optional<std::uint64_t> messages;
  std::optional<std::uint64_t> bytes;
  std::optional<std::uint64_t> microseconds;

  /// These fields, and `others` where these are not set.
  Retention over(const Retention& others) const {
    return {messages ? messages : others.messages, bytes ? bytes : others.bytes,
            microseconds ? microseconds : others.microseconds};
  }
};

struct AskTopic {
  std::string topic;
};
struct AskSetRetention {
  std::string topic;
  Retention changes;
};
struct AskDelete {
  std::string topic;
  Generation generation;  // A later one is left alone, so the request is safe to repeat.
};
using Question = std::variant<AskStatus, AskOwners, AskTopics, AskStepDown, AskTopic,
                              AskSetRetention, AskDelete>;

struct Query {
  HandleId query;
  Question question;
};

using Request = std::variant<Hello, PeerHello, Ping, Claim, Publish, Release, Subscribe, Credit,
                             Unsubscribe, Query>;

// ---- To a client.

struct Welcome {
  Epoch epoch;
  BrokerId leader;
  std::uint64_t max_message_bytes;
  std::vector<std::string> endpoints;
};

/// This broker does not serve clients now. The connection closes next.
struct Redirect {
  Epoch epoch;
  std::string leader;  // An endpoint, or empty if the broker knows of none.
  std::vector<std::string> endpoints;
};

/// The client may send another batch while the cost of its unanswered ones is below this.
struct PublishWindow {
  std::uint64_t bytes;
};

/// Grants a claim, and comes again whenever its topic changes hands.
struct Standing {
  HandleId publisher;
  bool owns;
  std::string owner;  // The owner's name; empty if nobody is, or the topic is shared.
};

/// The claim is not in the log: it was released, or it expired.
struct ClaimEnded {
  HandleId publisher;
};

enum class Ruling : std::uint8_t { committed, standby, too_large, no_room };
constexpr Ruling last_of(Ruling) { return Ruling::no_room; }

struct Verdict {
  HandleId publisher;
  Sequence sequence;
  Ruling ruling;
  Offset first_offset;
};

struct Subscribed {
  HandleId subscription;
  Offset first;  // Where deliveries begin: `start`, less the lead-in.
  Offset start;
  Offset end;  // The topic's next offset.
  Generation generation;
};

/// A whole stored batch, which may begin before the subscription's position.
struct Deliver {
  HandleId subscription;
  Generation generation;
  Offset first_offset;
  std::string publisher;
  Bytes batch;
};

/// Some bytes of a batch that is larger than a window. Its `Deliver` follows, with the last of
/// them.
struct DeliverPart {
  HandleId subscription;
  Bytes bytes;
};

/// The messages from the subscription's position up to `to` are no longer kept.
struct Skip {
  HandleId subscription;
  Generation generation;
  Offset to;
};

/// The subscription goes on at offset 0 of whatever comes to have the name.
struct TopicDeleted {
  HandleId subscription;
};

/// Refuses a claim, a subscription or a query; with handle 0, the whole session.
struct Refusal {
  HandleId handle;
  std::string reason;
};

enum class BrokerRole : std::uint8_t { leader, follower, recovering, down };
constexpr BrokerRole last_of(BrokerRole) { return BrokerRole::down; }

struct BrokerReport {
  BrokerId id;
  BrokerRole role;
  std::uint64_t lag;
  std::string endpoint;
};
struct StatusReport {
  Epoch epoch;
  BrokerId leader;
  std::vector<BrokerReport> brokers;
};

struct ClaimReport {
  Index seniority;
  std::string publisher;
  std::int32_t strength;
  bool shared;
  bool live;
  bool owns;
};
struct OwnersReport {
  std::vector<ClaimReport> claims;  // Best first.
};

struct TopicReport {
  std::string topic;
  Offset first;
  Offset end;
  std::uint64_t live_claims;
  bool shared;
  std::string owner;
  Generation generation;
  std::uint64_t bytes;
  Retention retention;  // With the defaults filled in.
};
struct TopicsReport {
  std::vector<TopicReport> topics;  // One page, by name. Empty past the last.
};

struct Done {};
using Report = std::variant<StatusReport, OwnersReport, TopicsReport, Done>;

struct Answer {
  HandleId query;
  Report report;
};

using Reply = std::variant<Welcome, Redirect, PublishWindow, Standing, ClaimEnded, Verdict,
                           Subscribed, Deliver, Refusal, Answer, Skip, TopicDeleted, DeliverPart>;

/// Empty in all but deliveries.
Bytes body_of(const Reply& reply);

Result<> check_terms(const ClaimTerms& terms);

Frame encode(const Request& request);
Frame encode(const Reply& reply);
Result<Request> decode_request(const Frame& frame);
Result<Reply> decode_reply(const Frame& frame);

}  // namespace tanist::wire
