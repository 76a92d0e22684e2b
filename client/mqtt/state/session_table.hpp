#pragma once

#include "client/mqtt/state/retained_messages.hpp"
#include "client/mqtt/state/session.hpp"
#include "client/mqtt/state/share.hpp"
#include "client/mqtt/state/wills.hpp"

namespace tanist::mqtt {

/// What a record has done, for the gateway that waits for it.
struct Applied {
  Place place{};
  bool is_accepted = false;  // If not, its connection is no longer the session's, or never was.
  bool was_known = false;    // The session or the packet id that it names.
  PacketId id{};             // Given to a message that is queued.
  std::optional<Offset> sequence{};  // Of a message that is received, unless it was refused before.
};

/// The state machine of the journal: see docs/mqtt-design.md. It is given nothing but the records,
/// so every gateway computes the same (M1).
class SessionTable {
 public:
  /// A gateway is dead once another has had so many heartbeats since its last record.
  static constexpr std::size_t fatal_heartbeats = 10;

  struct GatewayState {
    std::uint64_t next_number = 0;
    Offset last_record{};
    std::vector<Offset> heartbeats{};  // The latest ones.
  };

  /// Nothing if the record is not the next of a live gateway, and so has no effect.
  std::optional<Applied> apply(Numbered record, const Place& place);
  Applied apply(Dealt record, const Place& place);

  std::string snapshot() const;
  static Result<SessionTable> from_snapshot(std::string_view bytes);

  const Session* find(const std::string& client_id) const;

  /// Null unless that connection still has its session.
  const Session* find(const ConnectionKey& key) const;

  const std::map<std::string, Session>& sessions() const { return sessions_; }
  const std::map<GatewayId, GatewayState>& gateways() const { return gateways_; }
  const RetainedMessages& retained() const { return retained_; }
  const Wills& wills() const { return wills_; }

  /// The shared subscriptions, and how many sessions each has.
  const std::map<Share, std::size_t>& shares() const { return shares_; }

  /// Of the last record that it has applied.
  const Place& last_place() const { return applied_.place; }
  Duration last_commit_time() const { return last_commit_time_; }
  std::size_t in_flight_bytes() const { return in_flight_bytes_; }

  /// About what a snapshot takes.
  std::size_t bytes() const;

 private:
  Wills::Cause cause() const { return {author_, applied_.place.offset}; }
  void advance_clock();
  void add_session(const std::string& client_id, Session session);
  void end_session(const std::string& client_id);
  void disconnect(const std::string& client_id);
  void remove_gateway(GatewayId dead);
  void count_filter(const std::string& filter, Index since, bool is_added);
  void retain(ApplicationMessage message);
  void enqueue(Session& session, Delivery delivery);
  void forget_message(Session& session, InFlight& message);

  void on(Heartbeat&);
  void on(Connected& record);
  void on(Disconnected& record);
  void on(Retained& record);
  void on(WillSettled& record);

  /// For the records that follow, which change one connection's session.
  void on(auto& record);
  void change(Session& session, Subscribed& record);
  void change(Session& session, Unsubscribed& record);
  void change(Session& session, Advanced& record);
  void change(Session& session, Received& record);
  void change(Session& session, Refused& record);
  void change(Session& session, Completed& record);
  void change(Session& session, Queued& record);
  void change(Session& session, Released& record);
  void change(Session& session, Delivered& record);

  Duration clock_{};
  Duration last_commit_time_{};
  std::map<GatewayId, GatewayState> gateways_;
  std::map<std::string, Session> sessions_;
  RetainedMessages retained_;
  Wills wills_;

  // Derived from the sessions.
  std::set<std::pair<Duration, std::string>> endings_;
  std::map<Share, std::size_t> shares_;
  std::size_t subscriptions_ = 0;
  std::size_t in_flight_bytes_ = 0;

  // Of the record that is being applied.
  GatewayId author_{};
  Applied applied_;
};

}  // namespace tanist::mqtt
