#pragma once

#include <map>
#include <set>

#include "client/src/core/answers.hpp"
#include "client/src/core/finder.hpp"
#include "client/src/core/inbox.hpp"
#include "client/src/core/outbox.hpp"

namespace tanist::client {

/// A whole client without its I/O, for both the library and the simulator. Feed it calls and
/// events, then `flush` and carry out the effects.
class Core {
 public:
  Core(SessionId session, wire::Identity identity);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // What the application does. Calls on a handle that has ended do nothing.
  HandleId claim(Outbox::Options options);
  void publish(HandleId publisher, const wire::BatchedMessage& message);
  std::size_t unsettled_bytes(HandleId publisher) const;
  void give_up(HandleId publisher, const std::string& cause);

  /// A durable subscription also claims its seat, as `name`.
  HandleId subscribe(Inbox::Options options, const std::string& name = "", Duration lease = 1s);
  std::optional<Item> take(HandleId subscription);
  void note_progress(HandleId subscription, const wire::Place& place);
  void acknowledge(HandleId subscription, const wire::Place& place);
  void acknowledge_gap(HandleId subscription, const std::string& topic, Offset to);

  HandleId ask(wire::Question question);
  HandleId call(std::string topic, const wire::BatchedMessage& request);
  void reply(HandleId replier, wire::CallId call, bool failed, const wire::BatchedMessage& reply);

  /// A claim ends once its work is settled and it is released; any other handle at once.
  void close(HandleId handle);

  /// Ends every handle, now and later, without a word to the cluster.
  void fail_all(const Error& error);

  // What happens to the client.
  void set_time(Instant now) { now_ = clock_.advance(now); }
  void tick();
  void on_leader(const LeaderHint& hint);
  void on_reply(const wire::Reply& reply);
  void on_closed(const std::string& reason);
  /// The leader will not have this client's key. What is open keeps trying, and new calls fail.
  void on_turned_away(const std::string& reason);

  /// Since the last `flush`. Whatever else has come on that connection must be dropped.
  bool has_left_connection() const { return out_.redial.has_value(); }

  /// When the shell should call `tick` next.
  Duration tick_interval() const;
  bool needs_flush() const;
  Effects flush();

  const Finder& finder() const { return finder_; }

 private:
  HandleId next_handle() { return HandleId{++handles_}; }
  void open_outbox(HandleId id, Outbox::Options options);
  HandleId send_until_answered(HandleId id, wire::Request request);
  void follow_finder();
  void ping();
  void end(HandleId handle, const std::optional<Error>& error);
  template <class Action>
  void with_outbox(HandleId publisher, Action action);
  template <class Action>
  void with_inbox(HandleId subscription, Action action);
  bool can_send_from_outboxes() const;

  void on(const wire::Welcome& welcome);
  void on(const wire::Standing& standing);
  void on(const wire::Refusal& refusal);
  void on(const wire::Called& called);
  void on(wire::Returned returned);
  void on(const wire::RollCall& roll_call);
  void pass_to_inbox(const auto& frame);
  void deliver(const auto& delivery, const Bytes& body);

  AwakeClock clock_;
  Instant now_{};
  Effects out_;
  Finder finder_;
  Uplink uplink_;
  bool connected_ = false;
  std::optional<Error> failure_;
  std::uint64_t handles_ = 0;

  std::map<HandleId, Outbox> outboxes_;
  std::set<HandleId> ready_;  // Outboxes with something to send, served in turn.
  HandleId last_served_{};
  std::map<HandleId, Inbox> inboxes_;  // A durable one has an outbox too, for its claim.
  std::map<HandleId, Answers> answers_;

  std::map<HandleId, wire::Request> unanswered_;  // Queries and calls, sent on each connection.
  std::map<HandleId, int> times_sent_;

  Duration ping_interval_;
  Instant last_sent_{};
  std::size_t received_bytes_ = 0;
};

}  // namespace tanist::client
