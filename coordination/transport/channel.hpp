#pragma once

#include <atomic>

#include "coordination/transport/socket.hpp"
#include "coordination/wire/frame.hpp"

namespace tanist::transport {

/// A listener proves itself alive this often, and a dialer gives up after this much silence.
constexpr Duration keep_alive_interval = 500ms;
constexpr Duration longest_silence = 3s;

/// On a connection that only stands ready, both times are so much longer. A client has several.
constexpr int quiet_factor = 10;

/// The frames of one connection, in both directions.
class Channel {
 public:
  /// Stands for the reason of a farewell that gives none.
  static constexpr std::string_view no_reason = "it hung up";

  explicit Channel(std::string route = "", std::optional<PublicKey> key = {})
      : route_(std::move(route)), key_(key) {}

  const std::string& route() const { return route_; }
  const std::optional<PublicKey>& key() const { return key_; }

  void queue(const wire::Frame& frame) { packer_.add(frame); }

  /// A frame without a head ends the connection. Its body is the reason.
  void queue_farewell(const std::string& reason) { queue({.head = {}, .body = Bytes(reason)}); }

  /// Fails if the connection is gone, or if its reader has stopped and too much has piled up.
  Result<> flush(Socket& socket);
  Result<> send_packet(Socket& socket, const Bytes& packet);

  void receive(Bytes packet) { unpacker_.add(std::move(packet)); }

  std::size_t unread_bytes() const { return unpacker_.held_bytes(); }

  /// An error ends the connection. After a farewell it is `Errc::refused`, with the reason.
  Result<std::optional<wire::Frame>> next_frame();

 private:
  std::string route_;
  std::optional<PublicKey> key_;
  wire::Packer packer_;
  wire::Unpacker unpacker_;
  std::shared_ptr<std::atomic<std::size_t>> unsent_bytes_ =  // ZeroMQ's thread counts it down.
      std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace tanist::transport
