#include "client/cli/invocation.hpp"
#include "client/cli/render.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct HistoryFlags {
  std::string topic;
  std::optional<std::uint64_t> last;
};

Exit run(Invocation& invocation, const HistoryFlags& flags) {
  const auto timeout = invocation.flags().timeout_or(ClientOptions{}.timeout);
  Subscription feed = invocation.client().subscribe(
      flags.topic, {.start = flags.last ? Start(Last{*flags.last}) : Oldest{},
                    .on_gap = [&](const Gap& gap) { print(invocation, gap); }});

  const std::uint64_t end = feed.live_offset();
  for (std::uint64_t next = feed.start_offset(); next < end;) {
    const std::optional<Message> message = feed.next(timeout);
    if (invocation.stop().is_raised()) break;
    if (!message) {
      return report(fail(Errc::unreachable, "the history stopped at offset {}: nothing came for {}",
                         next, format_duration(timeout)));
    }
    if (message->offset() < end) print(invocation, *message);
    next = message->offset() + 1;
  }
  return Exit::done;
}

}  // namespace

void add_history(Command& program) {
  Command command = program.subcommand("history", "Print what a topic keeps, then exit",
                                       "tanist history sports --last 10");
  const auto flags = std::make_shared<HistoryFlags>();
  command.text("TOPIC", "", "The topic", flags->topic).required();
  command.number("--last", "Only the last N messages", flags->last, 0, INT64_MAX);
  define(command, waits_for_cluster,
         [flags](Invocation& invocation) { return run(invocation, *flags); });
}

}  // namespace tanist::cli
