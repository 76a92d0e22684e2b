#pragma once

#include <functional>
#include <map>
#include <set>

#include "client/src/core/outbox.hpp"

namespace tanist::client {

/// A client's claims, each with its outbox: those of publishers, repliers and durable subscribers.
/// They share one send window, and take turns at it so that a busy topic starves no other.
class OutboxSet {
 public:
  OutboxSet(SendWindow& window, std::function<void(HandleId)> on_ended)
      : window_(window), on_ended_(std::move(on_ended)) {}

  const std::map<HandleId, Outbox>& all() const { return outboxes_; }
  bool contains(HandleId id) const { return outboxes_.contains(id); }

  void open(HandleId id, Outbox::Options options) {
    outboxes_.emplace(id, Outbox(id, std::move(options), window_));
    ready_.insert(id);
  }

  /// Every change to an outbox goes through here, so that it is then scheduled, or removed if it
  /// has ended. Does nothing if there is no such outbox.
  void update(HandleId id, const auto& action, const auto&... arguments) {
    const auto found = outboxes_.find(id);
    if (found == outboxes_.end()) return;
    const bool was_timed = !found->second.has_untimed();
    std::invoke(action, found->second, arguments...);
    if (was_timed && found->second.has_untimed()) untimed_.insert(id);
    if (found->second.has_something_to_send()) {
      ready_.insert(id);
    } else if (found->second.has_ended()) {
      outboxes_.erase(found);
      on_ended_(id);
    }
  }

  /// For an event that concerns every outbox, and ends none.
  void update_all(void (Outbox::*event)()) {
    for (auto& [id, outbox] : outboxes_) {
      (outbox.*event)();
      if (outbox.has_something_to_send()) ready_.insert(id);
    }
  }

  /// An outbox costs no time unless it has a new message, or some message's time has run out.
  void tick() {
    if (window_.now >= first_deadline_) {
      first_deadline_ = Instant::max();
      for (const auto& [id, outbox] : outboxes_) {
        if (outbox.unsettled_bytes() > 0) untimed_.insert(id);
      }
    }
    for (const HandleId id : std::exchange(untimed_, {})) {
      update(id, [this](Outbox& outbox) {
        outbox.tick();
        first_deadline_ = std::min(first_deadline_, outbox.first_deadline());
      });
    }
  }

  bool can_send() const { return !ready_.empty() && window_.has_room(); }

  /// Takes one frame from each outbox in turn, for as long as the window has room.
  void send(bool connected) {
    while (connected && can_send()) {
      const auto next = ready_.upper_bound(last_served_);
      last_served_ = ready_.extract(next == ready_.end() ? ready_.begin() : next).value();
      update(last_served_, [](Outbox& outbox) {
        if (outbox.has_something_to_send()) outbox.send_next();
      });
    }
    if (ready_.empty()) window_.is_catching_up = false;
  }

 private:
  SendWindow& window_;
  std::function<void(HandleId)> on_ended_;
  std::map<HandleId, Outbox> outboxes_;
  std::set<HandleId> ready_;  // Those with something to send.
  std::set<HandleId> untimed_;
  Instant first_deadline_ = Instant::max();  // No outbox has an earlier one.
  HandleId last_served_{};
};

}  // namespace tanist::client
