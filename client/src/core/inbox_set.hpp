#pragma once

#include "client/src/core/durable_claim.hpp"
#include "client/src/core/inbox.hpp"
#include "client/src/core/outbox_set.hpp"

namespace tanist::client {

/// A client's subscriptions, each with its inbox. A durable one also has a claim in `claims`, under
/// the same handle. It subscribes only after that claim is granted, and releases the claim only
/// after its acknowledgements are committed, so the next owner starts behind them.
class InboxSet {
 public:
  InboxSet(OutboxSet& claims, const bool& connected, Effects& out)
      : claims_(claims), connected_(connected), out_(out) {}

  const std::map<HandleId, Inbox>& all() const { return inboxes_; }

  /// Null if it has ended.
  Inbox* find(HandleId id) {
    const auto found = inboxes_.find(id);
    return found == inboxes_.end() ? nullptr : &found->second;
  }

  void open(HandleId id, Inbox::Options options, const std::string& subscriber, Duration lease) {
    Inbox& inbox = inboxes_.emplace(id, Inbox(id, std::move(options), out_)).first->second;
    if (inbox.range() && inbox.range()->needs_stamps()) timed_.insert(id);
    if (!inbox.interest().durable.empty())
      return claims_.open(id, durable_claim(inbox.interest(), subscriber, lease, inbox.holds()));
    if (connected_) inbox.send_subscribe();
  }

  /// Changes an inbox, if there is one, and removes it if it has thereby finished closing.
  void update(HandleId id, const auto& action, const auto&... arguments) {
    Inbox* inbox = find(id);
    if (inbox == nullptr) return;
    std::invoke(action, *inbox, arguments...);
    if (!inbox->is_done()) return;
    end(id, std::nullopt);
    claims_.update(id, &Outbox::close);
  }

  void close(HandleId id) {
    if (connected_) out_.send.emplace_back(wire::Unsubscribe{id});
    update(id, &Inbox::close);
  }

  /// A handle ends once, so a durable subscription leaves that event to its claim.
  void end(HandleId id, const std::optional<Error>& error) {
    timed_.erase(id);
    if (inboxes_.erase(id) > 0 && !claims_.contains(id)) out_.events.push_back({id, Ended{error}});
  }

  void on_connected() {
    for (auto& [id, inbox] : inboxes_) {
      if (!claims_.contains(id)) inbox.send_subscribe();
    }
  }

  void on_claim_granted(HandleId id, bool owns) {
    Inbox* inbox = find(id);
    if (inbox == nullptr) return;
    inbox->on_role(owns);
    inbox->send_subscribe();
  }

  void tick(Instant now) {
    for (const HandleId id : timed_) inboxes_.at(id).tick(now);
  }

  /// Either half of a refused durable subscription may have been granted, so both are withdrawn.
  void on_refused(HandleId id) {
    if (inboxes_.contains(id) && claims_.contains(id))
      out_.send.insert(out_.send.end(), {wire::Release{id}, wire::Unsubscribe{id}});
  }

  void on(const wire::EpochBegan& began) {
    for (auto& [id, inbox] : inboxes_) inbox.on(began);
  }

  void on_connection_lost() {
    for (auto& [id, inbox] : inboxes_) inbox.on_connection_lost();
  }

 private:
  OutboxSet& claims_;
  const bool& connected_;
  Effects& out_;
  std::map<HandleId, Inbox> inboxes_;
  std::set<HandleId> timed_;  // Those that wait for a time to come.
};

}  // namespace tanist::client
