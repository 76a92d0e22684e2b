#pragma once

#include "broker/replication/campaign.hpp"
#include "broker/replication/follower.hpp"
#include "broker/replication/leader.hpp"

namespace tanist::replication {

/// One broker's part in Raft, with epochs issued by ZooKeeper. It moves between the roles and
/// routes messages to them. Entries are opaque to it. Borrows `log`.
class Replica {
 public:
  Replica(const Config& config, storage::Log& log);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  Epoch epoch() const { return context_.epoch(); }
  Index commit() const { return context_.commit; }

  /// Null unless this broker leads. Good until the next event.
  Leader* as_leader() { return leader_ ? &*leader_ : nullptr; }

  /// Another broker that leads, while it is heard.
  std::optional<BrokerId> followed() const { return follower_->leader(); }

  void set_time(Instant now) { context_.now = now; }
  void tick();
  void on(BrokerId from, const wire::PeerMessage& message);
  void on(const EpochReply& reply);
  void on_peer_lost(BrokerId peer);

  /// After any run of events: settles who leads and what is committed.
  void decide();

  /// After `decide` and any proposals: sends what is due.
  Effects flush();

 private:
  bool is_peer(BrokerId broker) const;
  void enter_epoch(Epoch epoch, BrokerId vote);
  void answer(BrokerId from, const wire::Poll& poll);
  void answer(BrokerId from, const wire::VoteRequest& request);
  void route(BrokerId from, const wire::PeerMessage::Body& body);
  void advance_campaign();
  void announce_changes();

  Context context_;
  std::uint64_t recovery_;
  std::optional<Follower> follower_;  // Always there; made anew for each epoch.
  std::optional<Campaign> campaign_;
  std::optional<Leader> leader_;
  std::optional<BrokerId> announced_leader_;
};

}  // namespace tanist::replication
