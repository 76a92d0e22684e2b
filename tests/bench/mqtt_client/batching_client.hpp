#pragma once

#include <deque>
#include <set>
#include <vector>

#include "tests/bench/mqtt_client/client.hpp"

namespace tanist::mqtt_client {

/// Reads and writes as many packets with one system call as it can. A persistent one keeps its half
/// of the session from one connection to the next. Borrows `poller`.
class BatchingClient final : public Client {
 public:
  BatchingClient(Poller& poller, Settings settings);

  /// Drops the connection that it has. If the new one fails, the client is just not open.
  void connect(int port);

  /// Without a DISCONNECT.
  void drop();

  void publish(const Publish& message) override;
  void read() override;
  bool flush() override;
  bool is_open() const override { return static_cast<bool>(socket_); }
  bool is_ready() const override { return has_connack_ && is_subscribed_; }
  std::size_t in_flight() const override { return outgoing_.size(); }

  /// When it last had a packet, or began to connect.
  Instant last_heard() const { return last_heard_; }

  /// Those that were accepted.
  std::size_t connections() const { return connections_; }

  /// The PUBLISH and PUBREL packets that it has sent again.
  std::size_t resent() const { return resent_; }

 private:
  struct Exchange {
    PacketId id;
    PacketType awaited;
    std::string publish;  // Encoded. Only a persistent session needs it.
  };

  void handle(const Packet& packet);
  void on_connack(const Packet& connack);
  void on_publish(const Packet& publish);
  void on_ack(const Packet& ack);
  void on_disconnect(const Packet& disconnect);
  PacketId take_id();
  [[noreturn]] void complain(std::string_view trouble, const Packet& packet) const;

  Poller& poller_;
  const Settings settings_;

  Descriptor socket_;
  std::string input_;  // The beginning of a packet.
  std::string output_;
  bool has_connack_ = false;
  Instant last_heard_{};

  bool has_session_ = false;
  bool is_subscribed_;
  std::deque<Exchange> outgoing_;  // In the order of publishing.
  std::vector<PacketId> free_ids_;
  std::set<PacketId> unreleased_;  // QoS 2 messages that were handed on, and have had no PUBREL.
  std::size_t connections_ = 0;
  std::size_t resent_ = 0;
};

}  // namespace tanist::mqtt_client
