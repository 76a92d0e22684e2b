#pragma once

#include "client/src/core/events.hpp"

namespace tanist::client {

/// Sends the pings that keep an idle client's leases alive. A ping also tells the leader how many
/// delivered bytes have arrived, which lets it send more.
class Heartbeat {
 public:
  explicit Heartbeat(Effects& out) : out_(out) {}

  Duration interval() const { return interval_; }
  void add_lease(Duration lease) { interval_ = std::min(interval_, lease / pings_per_lease); }

  /// Any frame renews the leases, so a busy client sends no pings for them.
  void on_sent(Instant now) { last_sent_ = now; }
  void on_connection_lost() { received_bytes_ = 0; }

  void on_delivery(const Bytes& body) {
    received_bytes_ += wire::cost_of(body);
    if (received_bytes_ >= wire::receipt_interval_bytes) ping();
  }

  void tick(Instant now) {
    const bool owes_report = received_bytes_ > 0 && now - reported_at_ >= longest_unreported;
    if (!owes_report && now - last_sent_ < interval_) return;
    reported_at_ = now;
    ping();
  }

 private:
  static constexpr int pings_per_lease = 5;

  /// Until it is told, the broker counts what it has sent as unread, also for a busy client.
  static constexpr Duration longest_unreported = 500ms;

  void ping() { out_.send.emplace_back(wire::Ping{std::exchange(received_bytes_, 0)}); }

  Effects& out_;
  Duration interval_ = 200ms;
  Instant last_sent_{};
  Instant reported_at_{};
  std::size_t received_bytes_ = 0;
};

}  // namespace tanist::client
