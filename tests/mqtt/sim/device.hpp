#pragma once

#include <list>

#include "tests/bench/mqtt_client/packets.hpp"
#include "tests/mqtt/sim/sim_gateway.hpp"

namespace tanist::mqtt::sim {

/// An MQTT client that follows the specification, and connects again whenever it is cut off. It
/// throws if a gateway breaks the protocol. Its payloads are its id and a number, such as "a:7".
class Device {
 public:
  struct Settings {
    mqtt_client::Connect connect;
    std::vector<std::pair<std::string, int>> filters{};  // With their QoS.
    mqtt_client::Publish publishes{};                    // Without a payload.
    std::function<void(const std::string& payload)> on_acknowledged{};
    std::function<void(const mqtt_client::Publish&)> on_message{};
    std::function<void()> on_subscribing{};
  };

  /// `pick` names a gateway that is up, if there is one.
  Device(Scheduler& scheduler, std::function<SimGateway*()> pick, Settings settings);

  const Settings& settings() const { return settings_; }
  bool is_ready() const { return has_connack_ && awaited_subacks_ == 0; }
  bool is_idle() const { return is_ready() && outgoing_.empty() && unreleased_.empty(); }

  /// Each connection has a will of its own.
  const std::string& will() const { return settings_.connect.will_payload; }

  void publish();

  /// If it is `silent`, the gateway is left with a connection that is half open.
  void reconnect(bool is_silent);

  /// For good. The gateway is sent nothing but the DISCONNECT, if that is asked for.
  void leave(bool with_disconnect);

 private:
  using PacketType = mqtt_client::PacketType;

  struct Exchange {
    mqtt_client::PacketId id;
    PacketType awaited;
    std::string payload;
  };

  void connect();
  void watch();
  void on_bytes(std::string_view bytes);
  void on(const mqtt_client::Packet& packet);
  void on_connack(const mqtt_client::Packet& connack);
  void on_answer(const mqtt_client::Packet& answer);
  void send(const Exchange& exchange, bool is_duplicate);
  void acknowledge(PacketType type, mqtt_client::PacketId id);
  void require(bool holds, std::string_view otherwise) const;

  Scheduler& scheduler_;
  std::function<SimGateway*()> pick_;
  Settings settings_;
  std::shared_ptr<Socket> socket_;
  std::string input_;
  Instant heard_at_{};
  bool has_connack_ = false;
  bool has_session_ = false;
  bool has_left_ = false;
  std::size_t awaited_subacks_ = 0;
  std::size_t connections_ = 0;
  std::size_t published_ = 0;
  std::list<Exchange> outgoing_;
  std::set<mqtt_client::PacketId> unreleased_;
};

}  // namespace tanist::mqtt::sim
