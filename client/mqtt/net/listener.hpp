#pragma once

#include <map>

#include "client/mqtt/net/codec_stream.hpp"
#include "client/mqtt/net/origins.hpp"
#include "client/mqtt/net/tcp.hpp"
#include "client/mqtt/net/tls.hpp"
#include "coordination/base/address.hpp"

namespace tanist::mqtt::net {

/// Accepts connections at one address, and gives them out as streams once their handshakes are
/// done. Loop thread only. Borrows all that it is made with, and must outlive its streams.
class Listener final : Poller::Watcher {
 public:
  struct Settings {
    const std::optional<TlsContext>& tls;  // Its value may be replaced at any time.
    std::optional<Origins> websocket;
    Duration handshake_timeout;
    std::size_t max_sockets;  // Of all listeners. Further connections wait in the kernel.
  };

  struct Handlers {
    std::function<void(std::unique_ptr<Stream>)> on_stream;
    std::function<void(const std::string&)> warn;
  };

  Listener(transport::Loop& loop, Poller& poller, Sockets& sockets, Settings settings,
           Handlers handlers);
  ~Listener() override { close(); }

  /// `address` must be numeric. Connections wait until `start`.
  Result<> bind(const Address& address);
  void start();

  /// Also drops the handshakes that are under way.
  void close();

  std::uint64_t failed_tls_handshakes() const { return failed_tls_; }
  std::uint64_t failed_websocket_handshakes() const { return failed_websocket_; }

 private:
  enum class Stage { tcp, tls, websocket };

  struct Handshake {
    Instant began_at;
    Stage stage = Stage::tcp;  // That `stream` is of.
    std::unique_ptr<Stream> stream;
  };
  using Handshakes = std::map<std::uint64_t, Handshake>;  // Oldest first.

  void on_ready(std::uint32_t events) override;
  bool make_room();
  bool accept_one();
  void back_off(const std::string& reason);

  void advance(Handshakes::iterator handshake);
  void abandon(Handshakes::iterator handshake, const Error& error);
  void expire();

  transport::Loop& loop_;
  Poller& poller_;
  Sockets& sockets_;
  Settings settings_;
  Handlers handlers_;
  Descriptor socket_;
  Handshakes handshakes_;
  std::uint64_t accepted_ = 0;
  std::uint64_t failed_tls_ = 0;
  std::uint64_t failed_websocket_ = 0;
  transport::Timer retry_timer_;
  transport::Timer expiry_timer_;
};

}  // namespace tanist::mqtt::net
