#include "client/bridge/sink.hpp"

namespace tanist::bridge {
namespace {

/// A subscription that can start again from its durable position.
class ReopenableSubscription {
 public:
  ReopenableSubscription(const Environment& environment, std::string topic,
                         SubscribeOptions options)
      : environment_(environment),
        topic_(std::move(topic)),
        options_(std::move(options)),
        on_role_(
            std::exchange(options_.on_role, [this](const RoleChange& change) { on_role(change); })),
        subscription_(subscribe()) {}

  /// Forgets the messages that it holds, which the durable's next owner has been given too.
  void reopen() {
    subscription_.close();
    owns_ = false;
    has_lost_ownership_ = false;
    while (!environment_.stop.is_raised()) {
      try {
        subscription_ = subscribe();
        return;
      } catch (const Exception& error) {
        // A running bridge outlasts any outage.
        if (error.kind() != Exception::Kind::unreachable) throw;
      }
    }
  }

  const std::atomic<bool>& has_lost_ownership() const { return has_lost_ownership_; }
  Subscription* operator->() { return &subscription_; }

 private:
  Subscription subscribe() { return environment_.client().subscribe(topic_, options_); }

  void on_role(const RoleChange& change) {
    const bool owns = change.role == Role::owner;
    if (owns_.exchange(owns) && !owns) has_lost_ownership_ = true;
    if (on_role_) on_role_(change);
  }

  const Environment& environment_;
  const std::string topic_;
  SubscribeOptions options_;
  const std::function<void(const RoleChange&)> on_role_;
  std::atomic<bool> owns_ = false;
  std::atomic<bool> has_lost_ownership_ = false;
  Subscription subscription_;  // After all that its callbacks use.
};

}  // namespace

Result<> run_out(const Environment& environment, const OutSettings& settings) {
  SocketSet sockets(settings, environment.warnings);
  TRY(sockets.open());
  ReopenableSubscription subscription(environment, settings.topic, settings.subscribe_options);
  const SinkContext context{settings, environment.stop, sockets, environment.warnings,
                            subscription.has_lost_ownership()};
  const std::unique_ptr<Sink> sink =
      settings.socket == SocketKind::req ? make_req_sink(context) : make_pub_sink(context);
  environment.on_ready();
  while (!environment.stop.is_raised()) {
    if (subscription.has_lost_ownership()) subscription.reopen();
    if (!sink->wants_message() && subscription->is_open())
      continue;  // If it has failed, `next` says why.
    const std::optional<Message> message = subscription->next(idle_timeout);
    if (message && sink->deliver(frames_of(*message, settings.topic_frame))) message->ack();
  }
  if (subscription->close()) return {};
  return fail(Errc::unreachable, "the position was not confirmed, so some messages may come again");
}

}  // namespace tanist::bridge
