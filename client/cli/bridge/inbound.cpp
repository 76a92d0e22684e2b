#include "client/cli/bridge/claims.hpp"
#include "client/cli/bridge/replies.hpp"

namespace tanist::cli::bridge {
namespace {

/// Messages read from one link before the others have their turn.
constexpr int messages_per_turn = 128;

/// How long a stop goes on reading requests, only to turn them away.
constexpr Duration turning_away_time = 100ms;

/// From ZeroMQ into the cluster.
class Inbound {
 public:
  Inbound(Invocation& invocation, const InSettings& settings)
      : invocation_(invocation),
        settings_(settings),
        reporter_(invocation),
        links_(settings, reporter_),
        replies_(reporter_),
        claims_(invocation, settings, reporter_) {}

  Result<> run() {
    TRY(links_.open());  // First, so that a bridge which cannot serve takes the topic from nobody.
    claims_.open();
    reporter_.ready();
    const StopSignal& stop = invocation_.stop();
    while (!stop.is_raised()) {
      links_.wait(idle_step, {stop.descriptor(), replies_.descriptor()}, !replies_.is_full());
      for (Link& link : links_) take_turn(link);
      replies_.send_those_due();
    }
    invocation_.client().close();  // Waits for the last receipts.
    replies_.send_those_due();
    if (settings_.socket == SocketKind::rep) turn_away_the_unread();
    return {};
  }

 private:
  void take_turn(Link& link) {
    for (int taken = 0; taken < messages_per_turn; ++taken) {
      if (replies_.is_full() || invocation_.stop().is_raised()) return;
      std::optional<Incoming> incoming = link.receive();
      if (!incoming) return;
      if (settings_.socket == SocketKind::rep) {
        on_request(link, std::move(*incoming));
        replies_.send_those_due();  // The next message may have to wait for a claim.
      } else {
        claims_.publish(std::move(*incoming), nullptr);
      }
    }
  }

  void on_request(Link& link, Incoming request) {
    if (const auto reply = owe_reply(link, request))
      claims_.publish(std::move(request),
                      [reply](const Receipt& receipt) { reply(describe(receipt)); });
  }

  /// The replies leave together at the end, so that a sender which tries again is not read again.
  void turn_away_the_unread() {
    const Instant deadline = steady_now() + turning_away_time;
    for (Link& link : links_) {
      while (!replies_.is_full() && steady_now() < deadline) {
        std::optional<Incoming> request = link.receive();
        if (!request) break;
        if (const auto reply = owe_reply(link, *request)) reply("rejected: the bridge is stopping");
      }
      replies_.send_those_due();
    }
  }

  /// Takes the envelope off. Gives nothing if it is no request.
  std::function<void(std::string)> owe_reply(Link& link, Incoming& request) {
    if (std::optional<Frames> envelope = take_envelope(request.frames))
      return replies_.owe(link, request.descriptor, std::move(*envelope));
    reporter_.trouble("a message was dropped: it lacks the envelope of a REQ socket");
    return nullptr;
  }

  Invocation& invocation_;
  const InSettings& settings_;
  Reporter reporter_;
  Links links_;
  Replies replies_;
  Claims claims_;  // After all that its receipts use.
};

}  // namespace

Result<> run_in(Invocation& invocation, const InSettings& settings) {
  return Inbound(invocation, settings).run();
}

}  // namespace tanist::cli::bridge
