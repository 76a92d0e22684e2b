#include "client/cli/bridge/claims.hpp"
#include "client/cli/bridge/replies.hpp"

namespace tanist::cli::bridge {
namespace {

/// Messages read from one link before the others, and the replies, have their turn.
constexpr int messages_per_turn = 128;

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
      } else {
        claims_.publish(std::move(*incoming), nullptr);
      }
    }
  }

  void on_request(Link& link, Incoming request) {
    std::optional<Frames> envelope = take_envelope(request.frames);
    if (!envelope)
      return reporter_.trouble("a message was dropped: it lacks the envelope of a REQ socket");
    claims_.publish(std::move(request), [reply = replies_.owe(link, std::move(*envelope))](
                                            const Receipt& receipt) { reply(describe(receipt)); });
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
