#include "client/cli/bridge/outlet.hpp"

namespace tanist::cli::bridge {
namespace {

void add_callbacks(SubscribeOptions& options, Invocation& invocation, Reporter& reporter,
                   const std::string& topic) {
  options.on_gap = [&](const Gap& gap) {
    // With `--slow latest` there may be one before every message.
    invocation.flags().json ? print(invocation, gap) : reporter.trouble(cli::describe(gap));
  };
  options.on_deleted = [&](const std::string& deleted) { print_deletion(invocation, deleted); };
  options.on_role = reporter.after_ready(
      {invocation, fmt::format("{} on {}", quote(options.durable), quote(topic)),
       "nothing goes out from here"});
}

bool asks_for_the_past(const SubscribeOptions& options) {
  return !options.durable.empty() || !std::holds_alternative<New>(options.start);
}

}  // namespace

Result<> run_out(Invocation& invocation, const OutSettings& settings) {
  Result<SubscribeOptions> options = options_of(settings.reading);
  TRY(options);
  Reporter reporter(invocation);
  Links links(settings, reporter);
  TRY(links.open());
  const OutletParts parts{settings, invocation.stop(), links, reporter};
  const std::unique_ptr<Outlet> outlet = settings.socket == SocketKind::req
                                             ? make_courier(parts)
                                             : make_broadcaster(parts, asks_for_the_past(*options));

  add_callbacks(*options, invocation, reporter, settings.topic);
  Subscription feed = invocation.client().subscribe(settings.topic, *options);
  invocation.keep_client_on_stop();  // For the last acknowledgement.
  reporter.ready();
  while (!invocation.stop().is_raised()) {
    if (!outlet->wants_message() && feed.is_open()) continue;  // If it has failed, `next` says why.
    const std::optional<Message> message = feed.next(idle_step);
    if (message && outlet->deliver(frames_of(*message, settings.topic_frame))) message->ack();
  }
  if (feed.close()) return {};
  return fail(Errc::unreachable, "the position was not confirmed, so some messages may come again");
}

}  // namespace tanist::cli::bridge
