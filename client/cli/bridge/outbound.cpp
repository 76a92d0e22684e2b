#include "client/cli/bridge/outlet.hpp"

namespace tanist::cli::bridge {
namespace {

void add_callbacks(SubscribeOptions& options, Invocation& invocation, Reporter& reporter,
                   const std::string& topic) {
  // With `--slow latest` there may be a gap before every message.
  const bool is_told_once = !options.durable.empty() && options.slow != Slow::latest;
  options.on_gap = [&, is_told_once](const Gap& gap) {
    if (!invocation.flags().json) return reporter.trouble(cli::describe(gap));
    print(invocation, gap);
    if (is_told_once && !invocation.output().drain()) notice(cli::describe(gap));
  };
  options.on_deleted = [&](const std::string& deleted) { print_deletion(invocation, deleted); };
  options.on_role = reporter.after_ready(
      {invocation, fmt::format("{} on {}", quote(options.durable), quote(topic)),
       "nothing goes out from here"});
}

bool asks_for_the_past(const SubscribeOptions& options) {
  return !options.durable.empty() || !std::holds_alternative<New>(options.start);
}

/// A subscription that can start again from its durable position.
class Feed {
 public:
  Feed(Invocation& invocation, std::string topic, SubscribeOptions options)
      : invocation_(invocation),
        topic_(std::move(topic)),
        options_(std::move(options)),
        tell_role_(
            std::exchange(options_.on_role, [this](const RoleChange& change) { on_role(change); })),
        subscription_(subscribe()) {}

  /// Forgets the messages that it holds, which the seat's next owner has been given too.
  void reopen() {
    subscription_.close();
    owns_ = false;
    has_lost_seat_ = false;
    while (!invocation_.stop().is_raised()) {
      try {
        subscription_ = subscribe();
        return;
      } catch (const Exception& error) {
        // A running bridge outlasts any outage.
        if (error.kind() != Exception::Kind::unreachable) throw;
      }
    }
  }

  const std::atomic<bool>& has_lost_seat() const { return has_lost_seat_; }
  Subscription* operator->() { return &subscription_; }

 private:
  Subscription subscribe() { return invocation_.client().subscribe(topic_, options_); }

  void on_role(const RoleChange& change) {
    const bool owns = change.role == Role::owner;
    if (owns_.exchange(owns) && !owns) has_lost_seat_ = true;
    tell_role_(change);
  }

  Invocation& invocation_;
  const std::string topic_;
  SubscribeOptions options_;
  const std::function<void(const RoleChange&)> tell_role_;
  std::atomic<bool> owns_ = false;
  std::atomic<bool> has_lost_seat_ = false;
  Subscription subscription_;  // After all that its callbacks use.
};

}  // namespace

Result<> run_out(Invocation& invocation, const OutSettings& settings) {
  Result<SubscribeOptions> options = options_of(settings.reading);
  TRY(options);
  Reporter reporter(invocation);
  Links links(settings, reporter);
  TRY(links.open());
  add_callbacks(*options, invocation, reporter, settings.topic);
  Feed feed(invocation, settings.topic, *options);
  const OutletParts parts{settings, invocation.stop(), links, reporter, feed.has_lost_seat()};
  const std::unique_ptr<Outlet> outlet = settings.socket == SocketKind::req
                                             ? make_courier(parts)
                                             : make_broadcaster(parts, asks_for_the_past(*options));

  invocation.keep_client_on_stop();  // For the last acknowledgement.
  reporter.ready();
  while (!invocation.stop().is_raised()) {
    if (feed.has_lost_seat()) feed.reopen();
    if (!outlet->wants_message() && feed->is_open())
      continue;  // If it has failed, `next` says why.
    const std::optional<Message> message = feed->next(idle_step);
    if (message && outlet->deliver(frames_of(*message, settings.topic_frame))) message->ack();
  }
  if (feed->close()) return {};
  return fail(Errc::unreachable, "the position was not confirmed, so some messages may come again");
}

}  // namespace tanist::cli::bridge
