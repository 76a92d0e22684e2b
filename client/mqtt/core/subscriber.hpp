#pragma once

#include "client/mqtt/core/outbound.hpp"

namespace tanist::mqtt {

/// One subscription of one connection. It reads from the cluster, and adds to `Outbound` what the
/// client is to get.
class Subscriber final : Groups::Member {
 public:
  /// `on_event` says that `status` has changed, or that `read` may find something.
  Subscriber(Peer& peer, Outbound& outbound, std::string filter, const SubscriptionState& state,
             Index connected_at, std::function<void(Subscriber&)> on_event);
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber() override;

  /// Must be called with each of the connection's other subscriptions.
  void link_if_overlapping(Subscriber& other);
  void open();

  /// Whether a limit keeps it from its group. The session stays connected, and tries again.
  bool awaits_group() const;
  void rejoin();

  /// The client has subscribed to the same filter again.
  void renew(const SubscriptionState& state);

  const std::string& filter() const { return filter_; }

  /// Nothing until the cluster has answered.
  const std::optional<Answer>& status() const { return status_; }

  /// It takes no jobs until the client has its SUBACK.
  void start() { has_started_ = true; }

  /// Deals with one message, and says whether there was one. `Outbound` must have room.
  bool read();

  /// About how much work a `read` is.
  std::size_t cost() const { return 1 + overlapping_.size(); }

  /// It may have been waiting for room, for a subscription that has gone, or for too long.
  void resume();

  /// Records the cursor of a persistent session, if it has passed messages that needed no record.
  void save_cursor();

 private:
  bool read_retained();
  bool is_live() const;
  const Arrival* peek();
  Arrival pop();
  void wake_overlapping();

  bool has_passed(const Arrival& arrival) const;
  bool has_part_in(const Arrival& arrival) const;
  bool is_delivered_by(const Subscriber& other, const Arrival& arrival) const;
  bool is_behind(const Arrival& arrival);
  bool wants(const Arrival& arrival) const;

  /// `partners` are the other subscriptions that have a part in the message.
  void deliver(const std::vector<Subscriber*>& partners);
  std::optional<Delivery> delivery_of(Arrival arrival,
                                      const std::vector<Subscriber*>& partners) const;
  void add(Delivery delivery, bool moves_overlapping);

  bool wants_job() const override {
    return has_started_ && outbound_.has_room() && outbound_.takes_large();
  }
  void take(std::unique_ptr<Cluster::Job> job) override;
  void on_status(const Answer& answer) override;

  Peer& peer_;
  Outbound& outbound_;
  std::string filter_;
  SubscriptionState state_;
  Index connected_at_;
  std::function<void(Subscriber&)> on_event_;
  std::vector<Subscriber*> overlapping_;
  std::optional<Answer> status_;
  bool has_started_ = false;
  bool is_cursor_saved_ = true;
  std::unique_ptr<Cluster::Feed> feed_;
  std::optional<Arrival> next_;
  std::optional<Instant> awaited_since_;  // Since another has waited for its next message.
};

}  // namespace tanist::mqtt
