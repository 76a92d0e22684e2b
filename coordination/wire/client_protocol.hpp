#pragma once

#include "coordination/wire/frame.hpp"
#include "coordination/wire/queries.hpp"

// What clients and brokers say to each other. The order of fields, and of a variant's
// alternatives, is the wire format. It may grow only as tagged.hpp says.
namespace tanist::wire {

/// A publisher has at most this many batches unanswered, so a broker keeps no more acks.
constexpr std::uint64_t max_awaited_batches = 256;

/// The most that a broker lets one connection have under way, in each direction.
constexpr std::size_t max_window_bytes = 4_MiB;

/// A client reports deliveries once it has received this much, which is also the smallest window.
constexpr std::size_t receipt_interval_bytes = 128_KiB;

/// What a frame costs against a window or a credit: its body, and a little for the bookkeeping.
inline std::size_t cost_of(const Bytes& body) { return body.size() + 256; }

/// A list of one subscription's positions goes in one frame, or one log entry, and must fit into
/// it.
constexpr std::size_t max_list_bytes = message_ceiling_bytes;
inline std::size_t bytes_of_opening(std::string_view topic) { return topic.size() + 44; }
Error too_many_positions();

// ---- From a client.

/// Opens a connection. The client says nothing more until it is welcome.
struct Hello {
  ClusterId cluster;
  SessionId session;
  std::uint64_t attempt;  // Rises, so that a late Hello cannot push out a newer connection.
  Identity identity{};
};

/// Opens a connection to a follower, which carries only subscriptions that are not durable.
struct ReaderHello {
  static constexpr Level since = Level::two;
  Hello hello;
};

/// Opens a connection that waits for this broker to be elected. The broker then sends a `Redirect`
/// to itself, and keeps the connection open for a `Hello`.
struct WarmHello {
  static constexpr Level since = Level::two;
  ClusterId cluster;
};

/// Asks any broker how it sees the cluster. It needs no leader and no session, and does not count
/// as a client. The broker sends an `Answer` with a `StatusReport`, and hangs up.
struct StatusHello {
  static constexpr Level since = Level::two;
  ClusterId cluster;  // 0 for whichever it is.
};

/// Asks the leader which broker is to serve this client's subscriptions.
struct AskPlacement {
  static constexpr Level since = Level::two;
  BrokerId wanted;               // 0 for any.
  std::vector<BrokerId> failed;  // Those that the client has just tried in vain.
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
  std::string http{};  // The HOST:PORT of its live page; empty if it serves none.
};

/// Keeps leases alive when there is nothing else to say, and reopens the delivery window.
struct Ping {
  std::uint64_t received_bytes;  // The cost of the deliveries that arrived since the last Ping.
};

/// How far the owner of a relayed topic can have taken it, as the owner with that token.
struct RelayProgress {
  Index fencing_token;
  Offset end;
};

struct Claim {
  HandleId publisher;
  bool resume;  // The claim was granted before: if it is gone, say so and make no new one.
  ClaimTerms terms;
  Start start{};  // Where a durable subscription or a group begins, if it is new.

  /// From now on, what the durable subscription has not acknowledged is never trimmed.
  Tagged<1, bool> holds{};
  Tagged<2, WorkTerms> work{};  // Of a worker.
  Tagged<3, RelayProgress> relayed{};
};

struct Publish {
  HandleId publisher;
  Sequence sequence;
  Sequence lowest_awaited;
  Bytes batch;

  // For gapless takeover.
  Index fencing_token{};  // From `ClaimStatus`, if its sender was the owner when it made the batch.
  Mark oldest_kept{};     // Its sender could go on from here.

  Tagged<1, ProducerSequence> once{};  // Not from a gapless or a relaying publisher.
};

struct Release {
  HandleId publisher;
};

/// What a subscriber wants, on every connection.
struct Interest {
  std::string pattern;
  Start start{};
  bool latest = false;
  bool handovers = false;
  std::string durable{};  // If set, the subscription's handle is also that of a claim on it.
};

struct Subscribe {
  HandleId subscription;
  Interest interest;
  std::int64_t credit_bytes;
  /// Set on resuming. Any other topic that matches was made since, and begins at 0.
  std::optional<std::vector<TopicPosition>> positions{};
  Tagged<1, Lineage> lineage{};  // That the positions belong to.

  /// It has been told of every deletion up to this entry, also of topics that are not in
  /// `positions`.
  Tagged<2, Index> told{};

  /// Makes each opening's `end` the first offset that was committed at this time or later. Only
  /// without `positions`.
  Tagged<3, Timestamp> until{};
};

struct Credit {
  HandleId subscription;
  std::uint64_t bytes;
};

struct Unsubscribe {
  HandleId subscription;
};

struct Query {
  HandleId query;
  Question question;
};

/// A durable subscriber is done with all before these positions. It has one of these under way.
struct Acknowledge {
  HandleId subscription;
  std::vector<TopicPosition> positions;
  Tagged<1, Lineage> lineage{};  // Until this leader has checked it, with `Subscribed`.
  Tagged<2, Index> told{};       // The application has been told of the deletions up to here.
};

/// Names a request of the application's, on any leader.
struct CallId {
  SessionId session;
  HandleId call;
  auto operator<=>(const CallId&) const = default;
};

/// A request for the topic's replier. It is not logged: the caller repeats it on each connection.
struct Call {
  HandleId call;
  std::string topic;
  Bytes batch;
};

struct Cancel {
  HandleId call;
};

struct Return {
  CallId call;
  std::string topic;
  bool failed;  // Then the payload says why.
  Bytes batch;
};

/// Answers a SurveyRequest.
struct SurveyResponse {
  std::uint64_t survey;
  std::vector<Activity> activities;
  std::uint64_t omitted;
};

using Request =
    std::variant<Hello, PeerHello, Ping, Claim, Publish, Release, Subscribe, Credit, Unsubscribe,
                 Query, Acknowledge, Call, Cancel, Return, SurveyResponse, WorkCredit, WorkReport,
                 ReaderHello, WarmHello, AskPlacement, StatusHello>;

// ---- To a client.

struct Welcome {
  Epoch epoch;
  BrokerId leader;  // After a `ReaderHello`, the follower.
  std::uint64_t max_message_bytes;
  std::vector<std::string> endpoints;
  Tagged<1, Level> level{};          // The highest that this broker speaks,
  Tagged<2, Level> cluster_level{};  // and what all do.
};

/// Answers `AskPlacement`. If it names the leader, the client stays where it is.
struct Placement {
  static constexpr Level since = Level::two;
  BrokerId broker;
  std::string endpoint;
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

/// Grants a claim, and comes again whenever its topic changes hands. A worker that no longer `owns`
/// has lost its jobs, and needs a new claim.
struct ClaimStatus {
  HandleId publisher;
  bool owns;
  std::string owner;  // The owner's name; empty if nobody is, or the topic is shared.
  std::int32_t strength = 0;
  Index fencing_token{};  // The entry of the topic's last handover.
  std::optional<Mark> last_mark{};
  Tagged<1, Offset> relay_end{};  // Of a relayed topic: the offset that the next message gets.
};

/// The claim is not in the log: it was released, or it expired.
struct ClaimEnded {
  HandleId publisher;
};

/// `duplicate` came with level 2, and answers only a batch that has a `ProducerSequence`.
enum class PublishStatus : std::uint8_t { committed, standby, too_large, no_room, duplicate };
constexpr PublishStatus last_of(PublishStatus) { return PublishStatus::duplicate; }

struct PublishAck {
  HandleId publisher;
  Sequence sequence;
  PublishStatus status;
  Offset first_offset;
  Tagged<1, std::string> cause{};  // Of `no_room`, if that is not a full disk.
};

struct Opening {
  TopicPosition position;  // Where deliveries begin: `start`, less the lead-in.
  Offset start;
  Offset end;  // The topic's next offset.
};

/// Comes again whenever a durable subscriber becomes the owner. While it stands by, it has no
/// openings.
struct Subscribed {
  HandleId subscription;
  std::vector<Opening> openings;
  Tagged<1, Lineage> lineage{};
};

/// Some of the openings of the `Subscribed` that follows, if it would have very many.
struct Openings {
  static constexpr Level since = Level::two;
  HandleId subscription;
  std::vector<Opening> openings;
};

/// A follower serves on through an election. This comes before anything from the new epoch, and
/// replaces the epochs in the lineage of every subscription that has had its `Subscribed`.
struct EpochBegan {
  static constexpr Level since = Level::two;
  std::vector<EpochStart> epochs;
};

/// Comes before `Subscribed`. The cluster has gone back in time, and the subscriber had read past
/// the point where the two histories part; or an operator has moved its durable subscription back.
/// It goes on from there.
struct Rewind {
  static constexpr Level since = Level::two;
  HandleId subscription;
  TopicPosition position;
};

/// A whole stored batch, which may begin before the subscription's position.
struct Deliver {
  HandleId subscription;
  std::string topic;
  Generation generation;
  Offset first_offset;
  Offset topic_end;
  std::string publisher;
  Bytes batch;
  Tagged<1, Index> entry{};
  Tagged<2, Timestamp> committed_at{};
  Tagged<3, bool> is_relayed{};  // Then `entry` is only the one that it waited for.
};

/// Some bytes of a batch that is larger than a window. Its `Deliver` follows, with the last of
/// them.
struct DeliverPart {
  HandleId subscription;
  Bytes bytes;
};

enum class SkipCause : std::uint8_t { retention, deletion, damage, latest, relay };
constexpr SkipCause last_of(SkipCause) { return SkipCause::relay; }

/// The messages from the subscription's position up to `to` are no longer kept, or not wanted.
struct Skip {
  HandleId subscription;
  std::string topic;
  Generation generation;
  Offset to;
  Tagged<1, Index> seen{};  // For the subscriber's `Lineage`.
  Tagged<2, SkipCause> cause{};
};

/// The subscription goes on at offset 0 of whatever comes to have the name.
struct TopicDeleted {
  HandleId subscription;
  std::string topic;
  Tagged<1, Index> entry{};  // Of the deletion, if the broker still knows it.
};

struct OwnerChanged {
  HandleId subscription;
  std::string topic;
  Handover handover;
};

struct Acknowledged {
  HandleId subscription;
};

/// To a replier, which answers with Return. The same call may come again.
struct Called {
  HandleId replier;
  CallId call;
  std::string caller;
  Bytes batch;
};

/// With the last two, the call may have reached a replier, or has not.
enum class Outcome : std::uint8_t { answered, failed, abandoned, no_replier };
constexpr Outcome last_of(Outcome) { return Outcome::no_replier; }

struct Returned {
  HandleId call;
  Outcome outcome;
  std::string replier{};
  Bytes batch{};
};

struct SurveyRequest {
  std::uint64_t survey;
};

enum class RefusalCode : std::uint8_t { other, forbidden, busy };
constexpr RefusalCode last_of(RefusalCode) { return RefusalCode::busy; }

/// Refuses a claim, a subscription, a call or a query; with handle 0, the whole session.
struct Refusal {
  HandleId handle;
  std::string reason;
  RefusalCode code;
};

Refusal refusal_of(HandleId handle, const Error& error);
Errc code_of(RefusalCode code);

struct Answer {
  HandleId query;
  Report report;
};

/// Answers the `PeerHello` of a broker that is no longer a member.
struct Removed {
  static constexpr Level since = Level::two;
};

/// Answers a `WorkReport`. With `standby` the worker had lost its jobs, and nothing was recorded.
/// With `no_room` the results were not stored, and their job is handed back.
struct Reported {
  static constexpr Level since = Level::two;
  HandleId worker;
  Sequence sequence;
  PublishStatus status;
  std::string cause{};
};

using Reply = std::variant<Welcome, Redirect, PublishWindow, ClaimStatus, ClaimEnded, PublishAck,
                           Subscribed, Deliver, Refusal, Answer, Skip, TopicDeleted, DeliverPart,
                           OwnerChanged, Acknowledged, Called, Returned, SurveyRequest, Rewind,
                           Removed, Jobs, Reported, Placement, Openings, EpochBegan>;

/// Empty in all but deliveries.
Bytes body_of(const Reply& reply);

// `level` is that of the connection.
Frame encode(const Request& request, Level level = highest_level);
Frame encode(const Reply& reply, Level level = highest_level);
Result<Request> decode_request(const Frame& frame);
Result<Reply> decode_reply(const Frame& frame);

}  // namespace tanist::wire
