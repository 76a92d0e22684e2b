#pragma once

#include "client/mqtt/core/inbound.hpp"
#include "client/mqtt/core/subscriptions.hpp"
#include "client/mqtt/protocol/decode.hpp"

namespace tanist::mqtt {

/// One client's connection, from its first byte until its last record has been applied.
class Connection final : Stream::Handler, public std::enable_shared_from_this<Connection> {
 public:
  struct Hooks {
    std::function<void(Connection&)> wake;        // Asks for a call of `run`.
    std::function<void(Connection&)> on_session;  // It now has the session of its client id.
  };

  /// With a `refusal`, that is the answer to its CONNECT. Borrows `context`, `users` and `hooks`.
  Connection(Context& context, Authenticator& users, const Hooks& hooks,
             std::unique_ptr<Stream> stream, Answer refusal);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  const ConnectionKey& key() const { return peer_.key; }
  const std::shared_ptr<const User>& user() const { return peer_.user; }
  bool is_finished() const { return stage_ == Stage::finished; }

  /// Does all that it can now.
  void run();
  void wake();
  void tick();

  /// Its CONNACK waits for the last messages of that earlier connection of its client id.
  void follow(const Connection& predecessor) {
    greeting_->predecessor = predecessor.weak_from_this();
  }
  void on_dealt(PacketId id);
  void fail(Answer answer) { peer_.fail(std::move(answer)); }

  /// Ends it without its will, which its user may no longer be allowed to publish.
  void revoke();

  /// Says goodbye and records nothing, so the client may go on elsewhere without its will.
  void abandon(const Answer& answer);

 private:
  enum class Stage {
    awaiting_connect,
    authenticating,
    recording,         // Its `Connected`.
    awaiting_earlier,  // The wills and last messages of earlier connections come before its own.
    connected,
    draining,  // It is closed, and its last messages are on their way.
    leaving,   // Its `Disconnected` is.
    left,      // That is applied, and so are all the records of its subscriptions.
    finished
  };

  /// What it needs only until its CONNACK.
  struct Greeting {
    Connect connect;
    Connack connack;
    Index entry{};
    Instant recorded_at{};
    std::weak_ptr<const Connection> predecessor{};
  };

  void on_bytes(std::string_view bytes) override;
  void on_drained() override;
  void on_closed() override;

  void read_packets();
  bool can_take(PacketType type) const;
  Answer check(const FixedHeader& header) const;
  void on(Violation& violation);
  void on(Connect& connect);
  void on(Publish& publish) { inbound_->add(std::move(publish)); }
  void on(Acknowledgement& acknowledgement);
  void on(Subscribe& subscribe) { subscriptions_->on(subscribe); }
  void on(Unsubscribe& unsubscribe) { subscriptions_->on(unsubscribe); }
  void on(Pingreq&) { peer_.out.pingresp(); }
  void on(Disconnect& disconnect);

  void on_authenticated(Authenticator::Verdict verdict);
  void on_recorded(const Applied& applied);
  void accept();
  void say_goodbye(const Answer& answer);
  void write();
  void close();
  void leave();

  Peer peer_;
  Context& context_ = peer_.context;
  Authenticator& users_;
  const Hooks& hooks_;
  std::unique_ptr<Stream> stream_;  // Null once it is closed.
  Stage stage_ = Stage::awaiting_connect;
  bool is_awake_ = false;

  Answer refusal_;
  std::unique_ptr<Greeting> greeting_;
  std::optional<Inbound> inbound_;
  std::optional<Outbound> outbound_;
  std::optional<Subscriptions> subscriptions_;

  std::string input_;
  std::optional<PacketType> held_up_;  // The next packet, if it has to wait. Then no more is read.
  bool has_spoken_ = false;            // Since its last turn.
  bool has_peer_gone_ = false;
  std::size_t unread_answer_bytes_ = 0;  // Written while the socket was full.
  Instant heard_at_;                     // At first, when it was accepted.
  Duration longest_silence_{};
  bool sends_will_ = false;
  std::uint32_t expiry_seconds_ = 0;
};

}  // namespace tanist::mqtt
