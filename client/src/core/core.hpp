#pragma once

#include "client/src/core/heartbeat.hpp"
#include "client/src/core/inbox_set.hpp"
#include "client/src/core/leader_discovery.hpp"
#include "client/src/core/pending_requests.hpp"
#include "client/src/core/replier_set.hpp"
#include "client/src/core/worker_set.hpp"

namespace tanist::client {

/// A whole client without its I/O, for both the library and the simulator. Feed it calls and
/// events, then `flush` and carry out the effects. It only routes each to the part that owns it.
class Core {
 public:
  /// With `read_from`, which is 0 for any broker, it may have only subscriptions that are not
  /// durable.
  Core(SessionId session, wire::Identity identity, std::optional<BrokerId> read_from = {});
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // What the application does. Calls on a handle that has ended do nothing.
  HandleId claim(Outbox::Options options);
  void publish(HandleId publisher, const wire::BatchedMessage& message) {
    outboxes_.update(publisher, &Outbox::add, message);
  }
  void publish_once(HandleId publisher, const wire::BatchedMessage& message,
                    wire::ProducerSequence once) {
    outboxes_.update(publisher, &Outbox::add_once, message, once);
  }
  std::size_t unsettled_bytes(HandleId publisher) const;
  void give_up(HandleId publisher, const std::string& cause) {
    outboxes_.update(publisher, &Outbox::give_up, cause);
  }

  /// A durable subscription also makes a claim, as `name`, since only one subscriber may read it.
  HandleId subscribe(Inbox::Options options, const std::string& name = "", Duration lease = 1s);
  std::optional<Item> take(HandleId subscription);

  /// Null if the subscription has ended, or has none.
  const ReadRange* range_of(HandleId subscription);
  void note_progress(HandleId subscription, const ReadPosition& position) {
    inboxes_.update(subscription, &Inbox::note_progress, position);
  }
  void acknowledge(HandleId subscription, const ReadPosition& position) {
    inboxes_.update(subscription, &Inbox::acknowledge, position);
  }
  void acknowledge_gap(HandleId subscription, const std::string& topic, Offset to) {
    inboxes_.update(subscription, &Inbox::acknowledge_gap, topic, to);
  }

  HandleId work(const GroupMember::Options& options);

  /// Null if it has ended.
  GroupMember* worker(HandleId id) { return workers_.find(id); }
  std::size_t max_message_bytes() const { return window_.max_message_bytes; }

  HandleId ask(wire::Question question);
  HandleId call(std::string topic, const wire::BatchedMessage& request);
  void reply(HandleId replier, wire::CallId call, bool failed, const wire::BatchedMessage& reply) {
    repliers_.reply(replier, call, failed, reply);
  }

  /// A claim ends once its work is settled and it is released; any other handle ends at once.
  void close(HandleId handle);

  /// Ends every handle, now and later, without telling the cluster.
  void fail_all(const Error& error);

  // What happens to the client.
  void set_time(Instant now) { now_ = clock_.advance(now); }
  void tick();
  void on_leader(const LeaderHint& hint);
  void on_elected(Epoch epoch, const std::string& endpoint);
  void set_warm(bool is_warm) { discovery_.set_warm(is_warm); }
  void on_reply(const wire::Reply& reply);
  void on_closed(const std::string& reason);
  /// The leader refuses this client's key. Open handles keep trying, and new ones fail.
  void on_key_refused(const std::string& reason);

  /// Whether the core has given up its connection since the last `flush`. If so, the shell must
  /// drop whatever else has come on that connection.
  bool has_left_connection() const { return out_.redial.has_value(); }

  /// When the shell should call `tick` next.
  Duration tick_interval() const;
  bool needs_flush() const;
  Effects flush();

  const LeaderDiscovery& discovery() const { return discovery_; }

 private:
  HandleId next_handle() { return HandleId{++handles_}; }

  /// Returns a new handle, after ending it if the client has failed.
  HandleId opened(HandleId id);
  void end(HandleId handle, const Error& error);

  /// Tells the parts if `discovery_` has gained or lost the connection.
  void sync_connection();
  void end_what_the_leader_lacks();
  void disconnect_if_corrupt(const Result<>& handled);

  void on(const wire::Welcome& welcome);
  void on(const wire::ClaimStatus& status);
  void on(const wire::Refusal& refusal);
  void on(const wire::SurveyRequest& request);

  AwakeClock clock_;
  Instant now_{};
  Effects out_;
  bool connected_ = false;
  std::optional<Error> failure_;
  std::uint64_t handles_ = 0;

  LeaderDiscovery discovery_;
  Heartbeat heartbeat_{out_};
  SendWindow window_{now_, out_};
  ReplierSet repliers_{window_, connected_, out_};
  OutboxSet outboxes_{window_, [this](HandleId ended) { repliers_.erase(ended); }};
  InboxSet inboxes_{outboxes_, connected_, out_};
  WorkerSet workers_{window_, handles_};
  PendingRequests requests_{window_, connected_, out_};
};

}  // namespace tanist::client
