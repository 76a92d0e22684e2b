#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tanist/ownership.hpp>

namespace tanist {

/// What a broker does in its cluster.
enum class BrokerRole {
  leader,      ///< It serves the clients.
  follower,    ///< It copies the leader's log, and can vote.
  recovering,  ///< It is still copying data that it lacks.
  down,        ///< The leader does not hear from it.
  learner,     ///< It copies the leader's log, and has no vote.
};

/// Returns the enumerator's name, such as "follower".
const char* to_string(BrokerRole role);

/// One broker, as the leader sees it.
struct BrokerStatus {
  std::uint32_t id = 0;                ///< The broker's `--id`.
  BrokerRole role = BrokerRole::down;  ///< What it does now.
  std::uint64_t lag = 0;   ///< Committed log entries that it has not confirmed to this leader.
  std::string endpoint{};  ///< Its address, as `tcp://HOST:PORT`.

  /// The version of its Tanist, such as "0.2.0". It is empty if the leader does not know it.
  std::string version{};

  /// How many subscriptions it serves. A leader of Tanist 0.1 does not say.
  std::optional<std::uint64_t> subscriptions{};

  bool voter = true;       ///< If false, it is a learner, whatever its `role`.
  bool joining = false;    ///< It is a learner that becomes a voter once it has caught up.
  bool caught_up = false;  ///< It has the whole history, and keeps up with the leader.
};

/// How bad a warning is.
enum class Severity {
  notice,    ///< Nothing is at risk.
  warning,   ///< Something is at risk.
  critical,  ///< The cluster has stopped, refuses work or has lost messages.
};

/// Returns the enumerator's name, such as "critical".
const char* to_string(Severity severity);

/// Something that an operator should know. The live page shows the same.
struct ClusterWarning {
  Severity severity = Severity::notice;  ///< How bad it is.
  std::string code{};     ///< Its kind, such as "broker_down". Only the words below may change.
  std::string problem{};  ///< What is wrong.
  std::string risk{};     ///< What that puts at risk.
  std::string remedy{};   ///< What to do.
};

/// What `Client::status` and `Client::diagnose` return.
struct ClusterStatus {
  std::uint64_t epoch = 0;   ///< The number of the leader's term. Each election raises it.
  std::uint32_t leader = 0;  ///< The leader's id. From `diagnose` it may be 0, for none.
  std::vector<BrokerStatus> brokers{};  ///< Every broker, the leader included.
  std::uint32_t level = 1;  ///< The cluster's feature level, which `Client::upgrade` raises.

  /// What is wrong, the worst first. A leader of Tanist 0.1 gives none.
  std::vector<ClusterWarning> warnings{};

  /// The broker that says all this. If it is not the leader, it knows only which brokers answer it,
  /// so their `lag` and `caught_up` mean nothing.
  std::uint32_t reporter = 0;
};

/// The claim of one publisher or replier on a topic.
struct ClaimStatus {
  std::string publisher{};    ///< The name of the publisher or replier.
  std::int32_t strength = 0;  ///< Its strength. A higher one ranks first.
  bool shared = false;        ///< Whether it asked for `PublisherOptions::shared`.
  bool live = false;          ///< If false, the claim is suspended, and keeps its rank.
  Role role = Role::standby;  ///< It is `owner` if its messages get through.
};

/// What `Client::owners` returns.
struct Ownership {
  /// The owner's name. There is none if no claim is live, or the topic is shared.
  std::optional<std::string> owner{};

  /// The topic's claims, best first.
  std::vector<ClaimStatus> claims{};

  /// The topic's latest change of owner, if it has had one.
  std::optional<OwnerChange> last_handover{};
};

/// What a topic keeps: its latest messages, as far as all three limits allow.
struct Retention {
  /// The value of `messages` or `bytes` that sets no limit.
  static constexpr std::uint64_t unlimited = UINT64_MAX;

  /// The value of `age` that sets no limit.
  static constexpr std::chrono::microseconds forever = std::chrono::microseconds::max();

  /// In `Client::set_retention`, unsets `messages` or `bytes`, so a pattern or the default applies.
  static constexpr std::uint64_t inherited = unlimited - 1;

  /// In `Client::set_retention`, unsets `age`, so a pattern or the default applies.
  static constexpr std::chrono::microseconds inherited_age = forever - std::chrono::microseconds(1);

  std::optional<std::uint64_t> messages{};         ///< How many messages the topic keeps.
  std::optional<std::uint64_t> bytes{};            ///< How many bytes it keeps, as they are stored.
  std::optional<std::chrono::microseconds> age{};  ///< For how long it keeps a message.
};

/// The limits of every topic that matches a pattern, as `Client::pattern_retentions` lists them.
struct PatternRetention {
  std::string pattern{};  ///< A topic's name with wildcards.
  Retention retention{};  ///< Only the limits that are set for the pattern.
};

/// Where each of a topic's limits was set. Each is the topic's own name, a pattern, or empty for
/// the cluster's default.
struct LimitSources {
  std::string messages{};  ///< The source of `Retention::messages`.
  std::string bytes{};     ///< The source of `Retention::bytes`.
  std::string age{};       ///< The source of `Retention::age`.
};

/// One topic, as `Client::topics` lists it.
struct TopicStatus {
  std::string topic{};                 ///< The topic's name.
  std::uint64_t first_offset = 0;      ///< Its history is the offsets [first_offset, next_offset).
  std::uint64_t next_offset = 0;       ///< The offset that its next message will get.
  std::uint64_t publishers = 0;        ///< How many live claims it has.
  bool shared = false;                 ///< Whether its publishers share it.
  std::optional<std::string> owner{};  ///< The owner's name, if it has an owner.
  std::uint64_t bytes = 0;             ///< The size of its history.
  Retention retention{};               ///< All three limits in force, defaults included.

  /// False if it has had no message and has no publisher, as when its name was mistyped.
  bool exists = true;

  /// Where its limits were set. A leader of Tanist 0.1 reports neither this nor what follows.
  std::optional<LimitSources> sources{};

  /// When the oldest message that it keeps was committed.
  std::optional<std::chrono::system_clock::time_point> oldest_at{};

  /// How many messages it has lost for want of room, although its limits allowed them.
  std::uint64_t cut_messages = 0;

  /// When it last lost some in that way.
  std::optional<std::chrono::system_clock::time_point> last_cut_at{};

  /// The name of the durable subscription or group that holds it and is furthest behind, if any.
  std::optional<std::string> held_by{};

  /// Whether its messages are passed on without being stored: see `PublisherOptions::relay`.
  bool relayed = false;
};

/// One durable subscription, as `Client::durables` lists it.
struct DurableStatus {
  std::string name{};                   ///< The name that was given as `SubscribeOptions::durable`.
  std::string topic{};                  ///< The topic that it reads, which may have wildcards.
  std::optional<std::string> holder{};  ///< The name of the client that is served, if any.
  std::uint64_t subscribers = 0;        ///< How many live subscribers it has, the holder included.
  std::uint64_t lag = 0;                ///< How many messages are not yet acknowledged.
  bool hold = false;                    ///< Whether it has a hold, from `SubscribeOptions::hold`.

  /// The age of the oldest message that is kept and not acknowledged, or 0 if there is none. A
  /// leader of Tanist 0.1 reports neither this nor what follows.
  std::optional<std::chrono::microseconds> lag_time{};

  /// How many of the `lag` messages are no longer kept.
  std::optional<std::uint64_t> lost{};

  /// How much of the nearest limit its unacknowledged messages fill. At 1 it begins to lose them
  /// or, with a hold, publishers are rejected.
  std::optional<double> fill{};
};

/// What a client does on a topic.
enum class Duty {
  publisher,   ///< It has a `Publisher`.
  subscriber,  ///< It has a `Subscription`.
  replier,     ///< It has a `Replier`.
};

/// Returns the enumerator's name, such as "subscriber".
const char* to_string(Duty duty);

/// One thing that a client does.
struct Activity {
  std::string topic{};           ///< The topic on which the client does it.
  Duty duty = Duty::subscriber;  ///< Whether it publishes, subscribes or replies.
  Role role = Role::owner;       ///< Whether it is in charge or stands by.
  std::string name{};            ///< The name of the publisher, replier or durable subscription.

  /// For a publisher, the number of messages that have a fate. For a subscriber, its next offset.
  /// For a replier, the number of requests that it has answered.
  std::uint64_t progress = 0;

  /// For a publisher, the number of messages that wait for their fate. For a subscriber, the number
  /// from its next offset on. For a replier, the number of requests in hand.
  std::uint64_t lag = 0;
};

/// One client, as `Client::survey` lists it.
struct ClientStatus {
  std::string name{};                  ///< Its `ClientOptions::name`.
  std::string host{};                  ///< The name of its host.
  std::uint32_t pid = 0;               ///< Its process id.
  bool answered = false;               ///< Whether it answered the survey in time.
  std::vector<Activity> activities{};  ///< What it does.

  /// How many of its activities are left out. A survey lists at most 1,000 for one client, and
  /// 30,000 in all.
  std::uint64_t omitted = 0;
};

}  // namespace tanist
