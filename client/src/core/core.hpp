#pragma once

#include <map>
#include <set>

#include "client/src/core/finder.hpp"
#include "client/src/core/inbox.hpp"
#include "client/src/core/outbox.hpp"

namespace tanist::client {

/// A whole client without its I/O, for both the library and the simulator. Feed it calls and
/// events, then `flush` and carry out the effects. After an event of the connection, flush before
/// the next: the connection may have to go.
class Core {
 public:
  explicit Core(SessionId session);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // What the application does. Calls on a handle that has ended do nothing.
  HandleId open_publisher(wire::ClaimTerms terms, Duration timeout);
  void publish(HandleId publisher, std::string_view payload, WallTime sent_at);
  std::size_t unsettled_bytes(HandleId publisher) const;
  HandleId subscribe(std::string topic, wire::Start start, std::size_t buffer_bytes);
  void on_consumed(HandleId subscription, std::size_t bytes);
  HandleId ask(wire::Question question);

  /// A publisher ends once its messages are settled and its claim is released; the others at once.
  void close(HandleId handle);

  /// Ends every handle, now and later, without a word to the cluster.
  void fail_all(const Error& error);

  // What happens to the client.
  void set_time(Instant now) { now_ = clock_.advance(now); }
  void tick();
  void on_leader(const LeaderHint& hint);
  void on_reply(const wire::Reply& reply);
  void on_closed(const std::string& reason);

  /// When the shell should call `tick` next.
  Duration tick_interval() const;
  bool needs_flush() const;
  Effects flush();

  const Finder& finder() const { return finder_; }

 private:
  HandleId next_handle() { return HandleId{++handles_}; }
  void follow_finder();
  void ping();
  void deliver(const auto& delivery, const Bytes& body);
  void on(const wire::Refusal& refusal);
  void end(HandleId handle, const std::optional<Error>& error);
  template <class Action>
  void with_outbox(HandleId publisher, Action action);
  bool can_send_from_outboxes() const;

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
  std::map<HandleId, Inbox> inboxes_;
  std::map<HandleId, wire::Question> questions_;

  Duration ping_interval_;
  Instant last_sent_{};
  std::size_t received_bytes_ = 0;
};

}  // namespace tanist::client
