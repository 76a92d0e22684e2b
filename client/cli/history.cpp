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
  std::uint64_t next = 0;
  std::uint64_t end = 0;
  const auto on_gap = [&](Gap gap) {
    next = gap.to;
    gap.to = std::min(gap.to, end);
    if (gap.from < gap.to) print(invocation, gap);
  };
  const auto on_deleted = [&](const std::string& topic) {
    if (next < std::exchange(end, 0)) print_deletion(invocation, topic);
  };
  Subscription feed = invocation.client().subscribe(
      flags.topic, {.start = flags.last ? Start(Last{*flags.last}) : Oldest{},
                    .on_gap = on_gap,
                    .on_deleted = on_deleted});
  next = feed.start_offset();
  end = feed.live_offset();

  // In short waits, because the history may end in a gap rather than a message.
  for (Instant deadline = steady_now() + timeout; next < end && !invocation.stop().is_raised();) {
    if (const std::optional<Message> message = feed.next(50ms)) {
      if (message->offset() < end) print(invocation, *message);
      next = message->offset() + 1;
      deadline = steady_now() + timeout;
    } else if (next < end && steady_now() >= deadline) {
      return report(fail(Errc::unreachable, "the history stopped at offset {}: nothing came for {}",
                         next, format_duration(timeout)));
    }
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
