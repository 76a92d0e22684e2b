#include "client/bridge/pending_replies.hpp"
#include "client/bridge/publisher_pool.hpp"

namespace tanist::bridge {
namespace {

/// Messages read from one socket before the others have their turn.
constexpr int messages_per_turn = 128;

/// How long a stop goes on reading requests, only to reject them.
constexpr Duration drain_time = 100ms;

/// From ZeroMQ into the cluster.
class Inbound {
 public:
  Inbound(const Environment& environment, const InSettings& settings)
      : environment_(environment),
        settings_(settings),
        sockets_(settings, environment.warnings),
        replies_(environment.warnings),
        publishers_(environment, settings) {}

  Result<> run() {
    // First, so that a bridge which cannot serve takes the topic from nobody.
    TRY(sockets_.open());
    publishers_.open();
    environment_.on_ready();
    const StopSignal& stop = environment_.stop;
    while (!stop.is_raised()) {
      sockets_.wait(idle_timeout, {stop.descriptor(), replies_.descriptor()}, !replies_.is_full());
      for (Socket& socket : sockets_) read_from(socket);
      replies_.send_ready();
    }
    environment_.client().close();  // Waits for the last receipts.
    replies_.send_ready();
    if (settings_.socket == SocketKind::rep) reject_unread();
    return {};
  }

 private:
  void read_from(Socket& socket) {
    for (int taken = 0; taken < messages_per_turn; ++taken) {
      if (replies_.is_full() || environment_.stop.is_raised()) return;
      std::optional<Incoming> incoming = socket.receive();
      if (!incoming) return;
      if (settings_.socket == SocketKind::rep) {
        on_request(socket, std::move(*incoming));
        replies_.send_ready();  // The next message may have to wait for a claim.
      } else {
        publishers_.publish(std::move(*incoming), nullptr);
      }
    }
  }

  void on_request(Socket& socket, Incoming request) {
    if (const auto reply = reserve_reply(socket, request))
      publishers_.publish(std::move(request),
                          [reply](const Receipt& receipt) { reply(describe(receipt)); });
  }

  /// The replies leave together at the end, so that a sender which tries again is not read again.
  void reject_unread() {
    const Instant deadline = steady_now() + drain_time;
    sockets_.wait(0ms);
    for (Socket& socket : sockets_) {
      while (!replies_.is_full() && steady_now() < deadline) {
        std::optional<Incoming> request = socket.receive();
        if (!request) break;
        if (const auto reply = reserve_reply(socket, *request))
          reply("rejected: the bridge is stopping");
      }
      replies_.send_ready();
    }
  }

  /// Takes the envelope off. Gives nothing if there is none.
  std::function<void(std::string)> reserve_reply(Socket& socket, Incoming& request) {
    if (std::optional<Frames> envelope = take_envelope(request.frames))
      return replies_.add(socket, request.descriptor, std::move(*envelope));
    environment_.warnings.warn("a message was dropped: it lacks the envelope of a REQ socket");
    return nullptr;
  }

  const Environment& environment_;
  const InSettings& settings_;
  SocketSet sockets_;
  PendingReplies replies_;
  PublisherPool publishers_;  // After all that its receipts use.
};

}  // namespace

Result<> run_in(const Environment& environment, const InSettings& settings) {
  return Inbound(environment, settings).run();
}

}  // namespace tanist::bridge
