#include <set>

#include "client/cli/bridge/outlet.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli::bridge {
namespace {

constexpr Duration default_patience = 1s;

/// A look at the sockets costs several system calls, which a burst need not pay for each message.
constexpr Duration time_between_looks = 1ms;

class Broadcaster : public Outlet {
 public:
  Broadcaster(OutletParts parts, bool keeps_for_receivers)
      : parts_(parts),
        keeps_for_receivers_(keeps_for_receivers),
        passes_over_(!keeps_for_receivers || parts.settings.patience != Duration::zero()),
        patience_(parts.settings.patience == Duration::zero() ? default_patience
                                                              : parts.settings.patience) {}

  bool wants_message() override {
    look(is_keeping() ? idle_step : 0ms);
    return !is_keeping();
  }

  bool deliver(Frames frames) override {
    look(0ms);  // Receivers may have come or gone while the message was awaited.
    while (is_keeping()) {
      if (parts_.is_called_off()) return false;
      look(idle_step);
    }
    return std::ranges::all_of(parts_.links, [&](Link& link) { return send(link, frames); });
  }

 private:
  bool is_keeping() const { return keeps_for_receivers_ && subscriptions_.empty(); }

  void look(std::chrono::milliseconds timeout) {
    if (timeout == 0ms && steady_now() < next_look_) return;
    parts_.links.wait(timeout, {parts_.stop.descriptor()});
    for (Link& link : parts_.links) {
      while (const std::optional<Incoming> news = link.receive()) {
        if (!news->frames.empty()) note_subscription(link, news->frames.front());
      }
    }
    next_look_ = steady_now() + time_between_looks;
  }

  /// ZeroMQ tells of the first receiver of each prefix with a 1, and of the last's end with a 0.
  void note_subscription(const Link& link, const std::string& news) {
    if (news.starts_with('\1')) subscriptions_.emplace(&link, news.substr(1));
    if (news.starts_with('\0')) subscriptions_.erase({&link, news.substr(1)});
  }

  /// A plain PUB socket would lose any burst that is longer than its queue, such as a replay.
  bool send(Link& link, const Frames& frames) {
    Instant deadline = steady_now() + patience_;
    while (!parts_.is_called_off()) {
      if (link.send(frames)) return true;
      look(0ms);
      if (steady_now() < deadline) continue;
      parts_.reporter.trouble(
          fmt::format("a receiver at {} has had a full queue for {}, and {} until it catches up",
                      link.address(), format_duration(patience_),
                      passes_over_ ? "misses messages" : "holds up the bridge"));
      if (passes_over_) {
        link.send_past_the_full(frames);
        return true;
      }
      deadline = Instant::max();
    }
    return false;
  }

  const OutletParts parts_;
  const bool keeps_for_receivers_;
  // ZeroMQ frees room by half a queue at a time, so a slow receiver looks like a stalled one.
  const bool passes_over_;
  const Duration patience_;
  std::set<std::pair<const Link*, std::string>> subscriptions_;
  Instant next_look_{};
};

}  // namespace

std::unique_ptr<Outlet> make_broadcaster(OutletParts parts, bool keeps_for_receivers) {
  return std::make_unique<Broadcaster>(parts, keeps_for_receivers);
}

}  // namespace tanist::cli::bridge
