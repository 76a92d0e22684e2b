#include "client/bridge/sink.hpp"
#include "coordination/base/units.hpp"

namespace tanist::bridge {
namespace {

/// ZeroMQ tells of a lost connection before it stops sending into it, or hands over its last reply.
constexpr Duration settling_time = 100ms;

/// How long a stop waits for the reply that is on its way, which spares the hub a repeat.
constexpr Duration last_reply_wait = 250ms;

class ReqSink : public Sink {
 public:
  explicit ReqSink(SinkContext context) : context_(context), hub_(*context.sockets.begin()) {}

  // With no hub nothing is taken, so that `--slow latest` gives the next one a fresh message.
  bool wants_message() override {
    poll(hub_.has_peer() ? 0ms : idle_timeout);
    return hub_.has_peer();
  }

  bool deliver(Frames frames) override {
    // The hub's socket echoes this envelope, so a late reply cannot confirm the next message.
    awaited_ = std::to_string(++messages_);
    frames.insert(frames.begin(), {*awaited_, ""});
    for (poll(0ms); awaited_ && !context_.is_cancelled(); poll(idle_timeout)) send_if_due(frames);

    const Instant deadline = steady_now() + last_reply_wait;
    while (awaited_ && sent_at_ && steady_now() < deadline) poll(10ms);
    sent_at_.reset();
    return !awaited_;
  }

 private:
  void send_if_due(const Frames& frames) {
    const Instant now = steady_now();
    const Duration limit = context_.settings.resend_after;
    if (sent_at_ && limit != Duration::zero() && now - *sent_at_ >= limit)
      give_up_attempt("has not replied within " + format_duration(limit));
    if (!sent_at_ && hub_.has_peer() && now >= settled_at_ && hub_.send(frames)) sent_at_ = now;
  }

  void poll(std::chrono::milliseconds timeout) {
    context_.sockets.wait(timeout);
    while (const std::optional<Incoming> reply = hub_.receive()) {
      if (reply->frames.empty() || reply->frames.front() != awaited_) continue;
      awaited_.reset();
      sent_at_.reset();
    }
    if (std::exchange(disconnects_, hub_.disconnects()) == hub_.disconnects()) return;
    settled_at_ = steady_now() + settling_time;
    if (sent_at_) give_up_attempt("has gone without a reply");
  }

  void give_up_attempt(const std::string& because) {
    sent_at_.reset();
    context_.warnings.warn(fmt::format("the hub at {} {}, so the message will be sent again",
                                       hub_.address(), because));
  }

  const SinkContext context_;
  Socket& hub_;
  std::uint64_t messages_ = 0;
  std::optional<std::string> awaited_;  // The number of the message that has no reply yet.
  std::optional<Instant> sent_at_;      // While an attempt may still be answered.
  std::uint64_t disconnects_ = 0;
  Instant settled_at_{};
};

}  // namespace

std::unique_ptr<Sink> make_req_sink(SinkContext context) {
  return std::make_unique<ReqSink>(context);
}

}  // namespace tanist::bridge
