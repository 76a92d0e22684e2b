#include <set>

#include "client/bridge/sink.hpp"
#include "coordination/base/units.hpp"

namespace tanist::bridge {
namespace {

constexpr Duration default_patience = 1s;

/// Polling the sockets costs several system calls, which a burst need not pay for each message.
constexpr Duration poll_interval = 1ms;

bool replays_history(const SubscribeOptions& options) {
  return !options.durable.empty() || !std::holds_alternative<New>(options.start);
}

class PubSink : public Sink {
 public:
  explicit PubSink(SinkContext context)
      : context_(context),
        keeps_for_receivers_(replays_history(context.settings.subscribe_options)),
        skips_full_receivers_(!keeps_for_receivers_ ||
                              context.settings.patience != Duration::zero()),
        patience_(context.settings.patience == Duration::zero() ? default_patience
                                                                : context.settings.patience) {}

  bool wants_message() override {
    poll(is_keeping() ? idle_timeout : 0ms);
    return !is_keeping();
  }

  bool deliver(Frames frames) override {
    poll(0ms);  // Receivers may have come or gone while the message was awaited.
    while (is_keeping()) {
      if (context_.is_cancelled()) return false;
      poll(idle_timeout);
    }
    return std::ranges::all_of(context_.sockets,
                               [&](Socket& socket) { return send(socket, frames); });
  }

 private:
  bool is_keeping() const { return keeps_for_receivers_ && subscriptions_.empty(); }

  void poll(std::chrono::milliseconds timeout) {
    if (timeout == 0ms && steady_now() < next_poll_) return;
    context_.sockets.wait(timeout, {context_.stop.descriptor()});
    for (Socket& socket : context_.sockets) {
      while (const std::optional<Incoming> event = socket.receive()) {
        if (!event->frames.empty()) note_subscription(socket, event->frames.front());
      }
    }
    next_poll_ = steady_now() + poll_interval;
  }

  /// ZeroMQ tells of the first receiver of each prefix with a 1, and of the last's end with a 0.
  void note_subscription(const Socket& socket, const std::string& event) {
    if (event.starts_with('\1')) subscriptions_.emplace(&socket, event.substr(1));
    if (event.starts_with('\0')) subscriptions_.erase({&socket, event.substr(1)});
  }

  /// A plain PUB socket would lose any burst that is longer than its queue, such as a replay.
  bool send(Socket& socket, const Frames& frames) {
    Instant deadline = steady_now() + patience_;
    while (!context_.is_cancelled()) {
      if (socket.send(frames)) return true;
      poll(0ms);
      if (steady_now() < deadline) continue;
      context_.warnings.warn(
          fmt::format("a receiver at {} has had a full queue for {}, and {} until it catches up",
                      socket.address(), format_duration(patience_),
                      skips_full_receivers_ ? "misses messages" : "holds up the bridge"));
      if (skips_full_receivers_) {
        socket.send_lossy(frames);
        return true;
      }
      deadline = Instant::max();
    }
    return false;
  }

  const SinkContext context_;
  const bool keeps_for_receivers_;
  // ZeroMQ frees room by half a queue at a time, so a slow receiver looks like a stalled one.
  const bool skips_full_receivers_;
  const Duration patience_;
  std::set<std::pair<const Socket*, std::string>> subscriptions_;
  Instant next_poll_{};
};

}  // namespace

std::unique_ptr<Sink> make_pub_sink(SinkContext context) {
  return std::make_unique<PubSink>(context);
}

}  // namespace tanist::bridge
