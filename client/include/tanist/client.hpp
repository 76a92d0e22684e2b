#pragma once

#include <tanist/backup.hpp>
#include <tanist/exception.hpp>
#include <tanist/publisher.hpp>
#include <tanist/replier.hpp>
#include <tanist/reports.hpp>
#include <tanist/subscription.hpp>
#include <tanist/worker.hpp>

namespace tanist {

namespace client {
class Runtime;
}

/// Tells `ClientOptions::on_connection` that the client has found or lost the leading broker.
struct ConnectionChange {
  bool connected = false;    ///< True if the leader was found, and false if it was lost.
  std::uint64_t epoch = 0;   ///< The number of that leader's term of office.
  std::uint32_t leader = 0;  ///< The id of the broker that was found or lost.
  std::string endpoint{};    ///< That broker's address, as `tcp://HOST:PORT`.
};

/// The settings of a `Client`.
struct ClientOptions {
  /// A label that surveys show, and the default name of the client's publishers and repliers. By
  /// default it is the host's name and the process id.
  std::string name{};

  /// How long a call waits for the cluster. A published message has `PublisherOptions::timeout`
  /// instead.
  std::chrono::milliseconds timeout{10'000};

  /// Called whenever the client finds or loses the leader. The client reconnects by itself.
  std::function<void(const ConnectionChange&)> on_connection{};

  /// Called with the errors that no call can throw: one of the application's callbacks threw
  /// (`Exception::Kind::callback`), or a publisher, a replier, or a subscription or worker with a
  /// handler has failed for good in the background. By default these errors are printed on stderr.
  std::function<void(const Exception&)> on_error{};

  /// The path of the client's `.key` file from `tanist keygen`, for a cluster that has keys. By
  /// default it is `$TANIST_KEY_FILE`. An empty string means no key.
  std::optional<std::string> key_file{};

  /// While the client has a publisher or a subscription, it also stays connected to the other
  /// brokers that may be elected, so a failover needs no handshake. Each takes four descriptors.
  bool warm_connections = true;
};

/// The settings of `Client::add_broker`.
struct AddBrokerOptions {
  /// Leaves the broker a learner, which has every message and no vote.
  bool learner = false;

  /// Called on the caller's thread about ten times a second, while the broker copies the history.
  /// If it throws, the call ends with that exception, and the cluster goes on adding the broker.
  std::function<void(const BrokerStatus&)> on_progress{};
};

/// A connection to a cluster, which follows the leader through failovers.
///
/// Any thread may call a client. Callbacks run in turn on one thread that the client owns, so a
/// slow callback delays the others, but never the heartbeats. The handlers of repliers and workers,
/// and the callbacks of a subscription with an `Isolation`, have threads of their own. A callback
/// may call the client. Calls that fail throw `Exception`.
class Client {
 public:
  /// Returns at once, and connects in the background. `zookeeper` is the address of the cluster's
  /// ZooKeeper, as `HOST:PORT[,...][/chroot]`.
  explicit Client(std::string_view zookeeper, ClientOptions options = {});

  /// Takes the connection over from another object, which can then only be closed, assigned to or
  /// destroyed.
  Client(Client&&) noexcept = default;

  /// Closes this object's connection, and takes over the other's.
  Client& operator=(Client&& other) noexcept;

  /// Calls `close()`.
  ~Client();

  /// Opens a publisher, which claims the topic. The call returns once the claim is committed, so
  /// publishers of equal strength rank in the order in which they were opened. With `Ack::none` it
  /// returns at once.
  [[nodiscard]] Publisher publisher(std::string_view topic, PublisherOptions options = {});

  /// Opens a subscription from which the application pulls messages with `Subscription::next`. Once
  /// the call has returned, no later message is missed. In `topic`, a level may be `+`, which
  /// matches any one level, and the last level may be `#`, which matches any number.
  [[nodiscard]] Subscription subscribe(std::string_view topic, SubscribeOptions options = {});

  /// Opens a subscription as the other overload does, but calls `handler` with each message.
  [[nodiscard]] Subscription subscribe(std::string_view topic, SubscribeOptions options,
                                       std::function<void(const Message&)> handler);

  /// Opens a subscription that calls `handler` for each message with a window: the topic's last
  /// `SubscribeOptions::history` messages, up to and including that one.
  [[nodiscard]] Subscription subscribe_windows(std::string_view topic, SubscribeOptions options,
                                               std::function<void(const Window&)> handler);

  /// Opens a publisher as `publisher` does, but returns at once, so that many can be opened in one
  /// round trip. They rank in the order of the calls. Messages can be published at once, and
  /// `Publisher::wait_until_open` says whether the claim was granted.
  [[nodiscard]] Publisher publisher_async(std::string_view topic, PublisherOptions options = {});

  /// Opens a subscription as `subscribe` does, but returns at once. It may miss new messages until
  /// `Subscription::wait_until_open` has returned, which also says whether it was refused.
  [[nodiscard]] Subscription subscribe_async(std::string_view topic, SubscribeOptions options = {});

  /// Opens a subscription as the other overload does, but calls `handler` with each message.
  [[nodiscard]] Subscription subscribe_async(std::string_view topic, SubscribeOptions options,
                                             std::function<void(const Message&)> handler);

  /// Sends a request to the topic's replier, and waits for the reply. A replier handles a request
  /// once, but if it dies, its standby may handle the request again.
  ///
  /// Throws `rejected` if there is no replier, `failed` if its handler threw or its reply is too
  /// large, and `unreachable` if the request may have been handled and no reply has come.
  Message request(std::string_view topic, std::string_view payload,
                  const RequestOptions& options = {});

  /// Sends a request as `request` does, but returns at once. `on_done` is called once, when the
  /// request has its reply, has failed or is given up, but not merely because its time has run out.
  /// `PendingRequest::wait` then returns or throws at once.
  [[nodiscard]] PendingRequest request_async(std::string_view topic, std::string_view payload,
                                             const RequestOptions& options = {},
                                             std::function<void()> on_done = {});

  /// Opens a replier, which answers the topic's requests with what `handler` returns. The call
  /// returns once the replier's claim is committed. If `handler` throws, the request fails with the
  /// exception's message.
  [[nodiscard]] Replier replier(std::string_view topic, ReplierOptions options,
                                std::function<Reply(const Message&)> handler);

  /// Opens a worker that calls `handler` with its share of a group's jobs, on
  /// `WorkOptions::concurrency` threads of its own. A job is done when the handler returns, unless
  /// the handler has ended it in another way. An exception fails the attempt. `topic` may have
  /// wildcards. The call returns once the worker has joined its group.
  [[nodiscard]] Worker work(std::string_view topic, WorkOptions options,
                            std::function<void(Job&)> handler);

  /// Opens a worker as `work` does, from which the application pulls jobs with `Worker::next`.
  [[nodiscard]] Worker worker(std::string_view topic, WorkOptions options);

  /// Lists the groups, whether or not they have workers.
  std::vector<GroupStatus> groups();

  /// Changes a group's settings, and returns its new status. Workers that join from now on must ask
  /// for the new ones. Those that are running keep their job timeout.
  GroupStatus set_group(std::string_view name, const GroupChanges& changes);

  /// Runs a group's dead jobs again, with fresh attempts and for that group alone. Returns how many
  /// there were.
  std::uint64_t redrive_group(std::string_view name);

  /// Makes the cluster forget a group and its jobs. The messages and the dead letters stay. Throws
  /// `rejected` if there is no such group, or while it has a live worker.
  void delete_group(std::string_view name);

  /// Asks which broker leads, and what state each broker is in, and what is wrong.
  ClusterStatus status();

  /// As `status`, but it also answers when the cluster has no room for another client. If there is
  /// no leader within the timeout, it returns what another broker knows, with a `leader` of 0.
  /// Given `brokers`, as `HOST:PORT`, it asks those at once, and needs no ZooKeeper.
  /// It waits at most 2 s more for the followers' warnings about their own readers.
  ClusterStatus diagnose(const std::vector<std::string>& brokers = {});

  /// Asks who owns a topic, and who stands by. An unknown topic has no claims.
  Ownership owners(std::string_view topic);

  /// Lists the topics, and what each of them keeps.
  std::vector<TopicStatus> topics();

  /// Lists the durable subscriptions, whether or not they have a subscriber.
  std::vector<DurableStatus> durables();

  /// Asks every other connected client what it is doing. The call returns when all have answered,
  /// or after `time`, which is at most a minute. A subscription with its own connection counts as a
  /// client.
  std::vector<ClientStatus> survey(std::chrono::milliseconds time = std::chrono::seconds(1));

  /// Does what `Publisher::set_strength` does, for every publisher of that name on the topic.
  void set_strength(std::string_view topic, std::string_view publisher, std::int32_t strength);

  /// Makes the cluster forget a durable subscription's positions, in every topic. Throws `rejected`
  /// while the subscription has a live subscriber.
  void delete_durable(std::string_view name);

  /// Moves a durable subscription's positions to `start`, in every topic, to replay or to skip.
  /// Throws `rejected` if there is no such subscription, or while it has a live subscriber.
  void seek_durable(std::string_view name, const Start& start);

  /// Ends a durable subscription's hold, and leaves its positions. The topics' limits then apply to
  /// what it has not acknowledged.
  void release_durable(std::string_view name);

  /// Changes those of the topic's limits that are set in `changes`, leaves the others, and returns
  /// the topic's new status. The topic need not exist yet, and `TopicStatus::exists` says whether
  /// it does.
  TopicStatus set_retention(std::string_view topic, const Retention& changes);

  /// Does the same for every topic that matches a pattern with wildcards, now or later, and returns
  /// the pattern's limits. For each limit, a topic's own wins, and then the most specific
  /// pattern's. A pattern is forgotten once none of its limits is set.
  PatternRetention set_pattern_retention(std::string_view pattern, const Retention& changes);

  /// Lists the patterns that have limits, the most specific first.
  std::vector<PatternRetention> pattern_retentions();

  /// Deletes a topic's history and its limits. Its publishers and subscribers go on, from offset 0.
  void delete_topic(std::string_view topic);

  /// Has the leader hand over to another broker, and returns once that one serves. Throws
  /// `rejected` if no other broker took over.
  ClusterStatus step_down();

  /// Raises the cluster to the highest level that all its brokers support, which cannot be undone.
  /// Throws `rejected`, naming the brokers, if one is older than the others or is down.
  ClusterStatus upgrade();

  /// Adds the broker that was started with `tanistd --id ID --join`, or makes a learner a voter.
  /// The call returns when the broker has caught up, however long that takes. Throws `rejected` if
  /// the id is in use or was removed, or another change is under way, and `unreachable` if the
  /// broker stays down for `ClientOptions::timeout`.
  ClusterStatus add_broker(std::uint32_t id, const AddBrokerOptions& options = {});

  /// Removes a broker for good, whether it leads, follows or is dead. Throws `rejected` if that
  /// would leave no working majority.
  ClusterStatus remove_broker(std::uint32_t id);

  /// Copies the cluster into `folder`, as it is at one point of its log, while it goes on serving.
  /// If the folder holds an earlier backup, only what is new is copied. The call returns when the
  /// backup is synced to disk, however long that takes.
  ///
  /// Throws `rejected` if the folder holds anything else or cannot be written, and `busy` if it is
  /// in use. If the call fails or the process dies, the earlier backup stays whole.
  BackupStatus backup(const std::string& folder, const BackupOptions& options = {});

  /// Closes every publisher, subscription, replier and worker of this client, and wakes any call
  /// that is waiting.
  void close();

 private:
  friend struct client::Internals;

  std::shared_ptr<client::Runtime> runtime_;
};

}  // namespace tanist
